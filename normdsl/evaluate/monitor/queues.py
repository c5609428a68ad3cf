"""Two-stack sliding-window aggregation: an immutable queue that knows the total of its items.

The total is under any associative `join(older, newer)`, which need not commute or have an inverse. Nothing is ever
subtracted, so sums do not drift. Each item has a key, such as its time, and keys never decrease.

New items go on the back stack. Old ones leave by the front stack, each of whose links holds the total from its item to
the stack's newest. When the front runs out, the back is reversed into it, so each item is moved once and the calls
take amortised constant time. That holds for the steps that are taken: a trial step that is undone may reverse the same
stack again.

An empty queue is None. In any other the front stack is not empty, `queue[KEY]` is the oldest item's key, and
`queue[TOTAL]` is the total. The other fields are private to this module.

Queues and links are plain tuples, since several are made at each step and named tuples take far longer to make.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final, TypeAlias, TypeVar

Item = TypeVar("Item")
Join: TypeAlias = Callable[[Item, Item], Item]

# Another link of the same stack, or None. mypy crashes on a generic alias that contains itself.
_Next: TypeAlias = Any
# key, item, the total of this and the newer links, the next newer link
_Front: TypeAlias = tuple[float, Item, Item, _Next]
# key, item, the next older link
_Back: TypeAlias = tuple[float, Item, _Next]
# the oldest key, the total, the front stack, the back stack, and the back stack's total unless it is empty
Queue: TypeAlias = tuple[float, Item, _Front[Item], _Back[Item] | None, Item]

KEY: Final = 0
TOTAL: Final = 1
_FRONT: Final = 2
_ITEM: Final = 1
_SUBTOTAL: Final = 2


def newest(older: Item, newer: Item) -> Item:
    """The join of a queue whose total nobody reads."""
    return newer


def push(queue: Queue[Item] | None, key: float, item: Item, join: Join[Item] = newest) -> Queue[Item]:
    """The queue with a newest item added."""
    if queue is None:
        return key, item, (key, item, item, None), None, item
    oldest_key, total, front, back, back_total = queue
    back_total = item if back is None else join(back_total, item)
    return oldest_key, join(total, item), front, (key, item, back), back_total


def oldest(queue: Queue[Item]) -> Item:
    return queue[_FRONT][_ITEM]


def pop(queue: Queue[Item], join: Join[Item] = newest) -> Queue[Item] | None:
    """The queue without its oldest item."""
    _, _, (_, _, _, front), back, back_total = queue
    if front is None:
        while back is not None:
            key, item, back = back
            front = key, item, item if front is None else join(item, front[_SUBTOTAL]), front
        if front is None:
            return None
    total = front[_SUBTOTAL] if back is None else join(front[_SUBTOTAL], back_total)
    return front[KEY], total, front, back, back_total


def drop_before(queue: Queue[Item] | None, key: float, join: Join[Item]) -> Queue[Item] | None:
    """The queue without the items whose keys are less than this one."""
    while queue is not None and queue[KEY] < key:
        queue = pop(queue, join)
    return queue


def same_items(one: Queue[Item] | None, other: Queue[Item] | None) -> bool:
    """Whether two queues have equal keys and items."""
    while one is not other:
        if one is None or other is None or one[KEY] != other[KEY] or oldest(one) != oldest(other):
            return False
        one, other = pop(one), pop(other)
    return True
