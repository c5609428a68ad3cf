"""The events of `monitor_data`, and its peers. Run in an environment that has reelay, it prints that one's result.

python -m benchmarks.monitor_data_peers close|access EVENTS
"""

import json
import random
import sys
from collections.abc import Callable, Iterator
from itertools import count, islice
from time import perf_counter

USERS = 100
# An action's name, and then its arguments.
Event = tuple[str, ...]
# It takes an event and its time, and gives the number of violations.
Judge = Callable[[int, Event], int]

REELAY = {
    "close": "forall[f]. ({action: Close, file: *f} implies"
    " pre((not {action: Close, file: *f}) since {action: Open, file: *f}))",
    "access": "forall[u, f]. ({action: Access, user: *u, file: *f} implies"
    " (((not {action: Logout, user: *u}) since {action: Login, user: *u})"
    " and ((not {action: Close, file: *f}) since {action: Open, file: *f})))",
}


def events(size: int, access: bool, open_files: int = 1000) -> Iterator[Event]:
    """Each file is new. Once so many are open, a random one is closed for each; one in a hundred is closed twice."""

    def endless() -> Iterator[Event]:
        draws, files = random.Random(7), []
        for number in count():
            files.append(f"/data/{number:08}.txt")
            yield "Open", files[-1]
            place = draws.randrange(len(files))
            file = files[place]
            if len(files) > open_files:
                files[place] = files[-1]
                files.pop()
                yield from [("Close", file)] * (1 + (draws.random() < 0.01))
            if access:
                yield "Logout" if draws.random() < 0.1 else "Login", f"user{draws.randrange(USERS)}"
                for used in (draws.choice(files), file if draws.random() < 0.01 else draws.choice(files)):
                    yield "Access", f"user{draws.randrange(USERS)}", used

    return islice(endless(), size)


def timed(judge: Judge, stream: Iterator[Event]) -> tuple[float, int]:
    """The seconds that judging takes, without those of drawing the events, and the number of violations."""
    seconds, violated, numbered = 0.0, 0, enumerate(stream)
    while batch := list(islice(numbered, 1000)):
        start = perf_counter()
        for time, event in batch:
            violated += judge(time, event)
        seconds += perf_counter() - start
    return seconds, violated


def by_hand(policy: str) -> Judge:
    """The floor: one policy, with no checks on its input, no missing values and no verdicts but a count."""
    is_on: dict[str, bool] = {}

    def judge(time: int, event: Event) -> int:
        action, value = event[0], event[-1]
        if action == "Access":
            return not (event[1] in is_on and value in is_on)
        if action in ("Open", "Login"):
            is_on[value] = True
            return 0
        return not is_on.pop(value, False) and policy == "close"

    return judge


def with_reelay(policy: str) -> Judge:
    import reelay

    update = reelay.discrete_timed_monitor(pattern=REELAY[policy], condense=False).update

    def judge(time: int, event: Event) -> int:
        action = event[0]
        if action == "Access":
            return not update({"action": action, "user": event[1], "file": event[2]})["value"]
        return not update({"action": action, "file" if action in ("Open", "Close") else "user": event[1]})[
            "value"
        ]

    return judge


if __name__ == "__main__":
    print(json.dumps(timed(with_reelay(sys.argv[1]), events(int(sys.argv[2]), sys.argv[1] == "access"))))
