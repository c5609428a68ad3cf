"""An immutable queue that knows the total of its items under any associative `join`.

It is two stacks: the front one holds, at each item, the total from there to its own end. Adding and
dropping take constant time on average, and nothing is ever subtracted, so sums do not drift.
An empty queue is None; any other starts with its oldest item's key, and then its total.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Queue: TypeAlias = Any
Join: TypeAlias = Callable[[Any, Any], Any]

KEY, TOTAL = 0, 1


def no_total(older: object, newer: object) -> None:
    """The join of a queue whose total nobody reads."""


def push(queue: Queue, key: float, item: object, join: Join = no_total) -> Queue:
    if queue is None:
        return key, item, (key, item, item, None), None, None
    first, total, front, back, back_total = queue
    back_total = item if back is None else join(back_total, item)
    return first, join(total, item), front, (key, item, back), back_total


def oldest(queue: Queue) -> Any:
    return queue[2][2]


def pop(queue: Queue, join: Join = no_total) -> Queue:
    _, _, front, back, back_total = queue
    front = front[3]
    if front is None:
        while back is not None:
            key, item, back = back
            front = key, item if front is None else join(item, front[1]), item, front
        if front is None:
            return None
    return front[0], front[1] if back is None else join(front[1], back_total), front, back, back_total


def drop_before(queue: Queue, key: float, join: Join) -> Queue:
    while queue is not None and queue[KEY] < key:
        queue = pop(queue, join)
    return queue


def entries(queue: Queue) -> Iterator[tuple[float, Any]]:
    """Each key and item, oldest first."""
    while queue is not None:
        yield queue[KEY], oldest(queue)
        queue = pop(queue)
