"""The definition of norms over data, of `matched` and of `unless ... then`, on top of `support.literal`.

It tries every value of a sort at every step, and every way of settling a chain's unknown conditions.
"""

from collections import Counter

from support.case import BACKWARD, FORWARD
from support.literal import Literal, every, holding, negated, position, some, verdict

SIGNATURES = {
    "In": ("User",),
    "Out": ("User",),
    "Open": ("File",),
    "Use": ("User", "File"),
    "Give": ("User", "User"),
    "Pay": ("User", "Sum"),
}
UNSEEN = object()
EMPTY_LIST = ()


def verdicts(case):
    """How often each `(agent, time, verdict, *binding)` comes up. Texts are in lower case."""
    log, rule, found = LiteralData(case), case.rule, Counter()
    names = [name for name, _ in rule.head]
    for agent, history in log.histories.items():
        for i, row in enumerate(history):
            place = {"a": (history, i), "here": "a"}
            bindings = {tuple(at[name] for name in names) for at in log.bound(rule.condition, names, place)}
            for binding in bindings:
                if outcome := _verdict(log, rule, place | dict(zip(names, binding, strict=True))):
                    found[agent, row.time, outcome, *binding] += 1
    return found


def _verdict(log, rule, at):
    def read(part):
        return part is not None and log.value(part, at)

    # Each way is a requirement and whether the norm is excused. An unknown condition gives both ways.
    ways = [(read(rule.requirement), read(rule.unless))]
    for condition, instead in rule.chain:
        holds = read(condition)
        if instead is None:
            ways = [(requirement, some([excused, holds])) for requirement, excused in ways]
        else:
            ways = ways * (holds is not True) + [(read(instead), False)] * (holds is not False)
    requirement, excused = (part[0] if len(set(part)) == 1 else None for part in zip(*ways, strict=True))
    return verdict(read(rule.condition), requirement, excused, read(rule.otherwise))


def _folded(value):
    return value.lower() if isinstance(value, str) else value


def givers(tree, name, positive=True):
    """The events of which one must occur with a variable's value, each with the time operators on the way to it.

    None if there need be none. A conjunction gives those of its first part that has any, at this step if it can.
    """
    match tree:
        case ("event", _, _, arguments) if positive and ("var", name) in arguments:
            return [(tree, ())]
        case ("not", inner):
            return givers(inner, name, not positive)
        case ("->", left, right):
            return givers(("or", ("not", left), right), name, positive)
        case ("and" | "or" as kind, *parts):
            found = [givers(part, name, positive) for part in parts]
            if (kind == "and") == positive:
                return min(filter(None, found), key=_remoteness, default=None)
            return None if None in found else [giver for side in found for giver in side]
        case ("let", _, _, body):
            return givers(body, name, positive)
        case ("over data", "exists" | "forall" as kind, _, _, _, body) if (kind == "exists") == positive:
            return givers(body, name, positive)
        case ("matched", _, trigger, _) if positive:
            return givers(trigger, name)
        case (">", ("count", window, counted), ("const", _)) if positive:
            return givers(("once", window, counted), name)
        case (kind, window, *parts) if kind in (*BACKWARD, *FORWARD):
            if (kind in ("historically", "always")) != positive and (
                inner := givers(parts[-1], name, positive)
            ):
                return [(event, ((kind, window, *parts[:-1]), *way)) for event, way in inner]
    return None


def _remoteness(found):
    kinds = [kind for _, way in found for kind, *_ in way]
    return bool(kinds), any(kind in FORWARD for kind in kinds)


class LiteralData(Literal):
    def bound(self, condition, names, at):
        """The place with each binding of a head's variables that the condition's actions give."""
        if not names:
            yield at
            return
        history, i = at["a"]
        for (_, _, action, arguments), way in min(
            (givers(condition, name) for name in names), key=_remoteness
        ):
            # A term that is no constant or variable is left for the condition to test.
            plain = [one if one and one[0] in ("var", "const") else None for one in arguments]
            for j in self._reached(history, [i], way):
                for _, *values in (event for event in history[j].events if event[0] == action):
                    new = {}
                    for argument, value in zip(arguments, values, strict=True):
                        if argument and argument[1] in names and new.get(argument[1]) is None:
                            new[argument[1]] = _folded(value)
                    if EMPTY_LIST not in new.values() and self._fits(plain, values, at | new) is not False:
                        yield from self.bound(
                            condition, [name for name in names if name not in new], at | new
                        )

    @staticmethod
    def _reached(history, steps, way):
        for kind, window, *_ in way:
            low, high, unit = window or (0, None, "")
            steps = {
                j
                for i in steps
                for j in range(i + (kind not in ("previous", "earlier")))
                if (kind != "previous" or j == i - 1)
                and low <= (away := position(history[i].time, unit) - position(history[j].time, unit))
                and (high is None or away <= high)
            }
        return steps

    def _fits(self, arguments, values, at):
        truths = []
        for argument, value in zip(arguments, values, strict=True):
            # A variable that is not bound yet takes any value.
            if argument and (argument[0] != "var" or argument[1] in at):
                wanted = at[argument[1]] if argument[0] == "var" else self.value(argument, at)
                known = value == EMPTY_LIST or None not in (wanted, value)
                truths.append(_folded(wanted) == _folded(value) if known else None)
        return every(truths)

    def _value(self, tree, at):
        match tree:
            case ("var", name) if at[name] is UNSEEN:
                return None
            case ("event", agent, name, arguments):
                events = self._row(at, agent).events
                return some(self._fits(arguments, values, at) for action, *values in events if action == name)
            case ("over data", "forall", name, sort, agent, body):
                return negated(some(self._over_data(name, sort, agent, ("not", body), at)))
            case ("over data", keyword, name, sort, agent, body):
                cases = self._over_data(name, sort, agent, body, at)
                return some(cases) if keyword == "exists" else None if None in cases else sum(cases)
            case ("matched", window, trigger, reply):
                return self._matched(window, trigger, reply, at)
        return super()._value(tree, at)

    def _over_data(self, name, sort, agent, body, at):
        seen = {
            _folded(value)
            for row in at[agent][0]
            for action, *values in row.events
            for own, value in zip(SIGNATURES[action], values, strict=True)
            if own == sort
        }
        unseen, *cases = (
            self.value(body, holding(at, name, lambda _, value=value: value))
            for value in (UNSEEN, *seen - {None, EMPTY_LIST})
        )
        may_hide = None in seen or self.case.open or self.case.start is not None
        return [*cases, None] if unseen is not False and (givers(body, name) or may_hide) else cases

    def _matched(self, window, trigger, reply, at):
        follows, (low, high, unit) = at["here"], window or (0, None, "")
        history, i = at[follows]
        times = [position(row.time, unit) for row in history]
        triggers, replies = (
            [self.value(part, {**at, follows: (history, j)}) for j in range(len(history))]
            for part in (trigger, reply)
        )

        def is_served(competing, free):
            for j in [*(j for j in range(i) if competing[j]), i]:
                inside = [
                    k
                    for k in range(j, len(history))
                    if low <= times[k] - times[j] <= (high if high is not None else 1e9)
                ]
                taken = next((k for k in inside if free[k]), None)
                if taken is not None:
                    free[taken] = False
            return taken is not None

        sure = [
            truth and not self._is_open(False, time, high, unit)
            for truth, time in zip(replies, times, strict=True)
        ]
        if is_served([truth is not False for truth in triggers], sure):
            return triggers[i]
        may_be = is_served(triggers, [truth is not False for truth in replies])
        return every([triggers[i], None if may_be or self._is_open(True, times[i], high, unit) else False])
