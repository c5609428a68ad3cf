"""How often lint leaves a question open, on random spaces with whole-number times and bounded windows."""

import random
import sys
import time

import normdsl

OPERATORS = ["previous", "next", "once", "historically", "eventually", "always", "earlier", "later"]
# The number of spaces, of norms in each, of actions, and the widest window.
KINDS = [(200, 3, 2, 2), (40, 5, 3, 4), (40, 3, 3, 60), (20, 10, 6, 10)]
SECONDS = 30


def random_space(draws: random.Random, size: int, actions: int, widest: int) -> str:
    names = [f"A{number}" for number in range(actions)]

    def atom() -> str:
        action = f"{draws.choice(['', 'not '])}Does(a, {draws.choice(names)})"
        return draws.choices([action, "t mod 2 = 0", f"a.n > {draws.randrange(3)}"], [6, 1, 1])[0]

    def formula() -> str:
        window = f"[{draws.choice([0, 0, 1])}, {draws.randint(1, widest)}]"
        forms = [
            atom(),
            f"{atom()} {draws.choice(['and', 'or'])} {atom()}",
            f"{draws.choice(['', '', 'not '])}{draws.choice(OPERATORS)}{window} ({atom()})",
            f"({atom()}) {draws.choice(['since', 'until'])}{window} ({atom()})",
            f"count{window} ({atom()}) {draws.choice(['<', '>='])} {draws.randint(1, 2)}",
        ]
        return f"({draws.choices(forms, [3, 2, 7, 2, 1])[0]})"

    lines = [f"action Does({{{', '.join(names)}}})", "state n: number"]
    for number in range(size):
        condition = draws.choice([atom(), atom(), formula(), formula(), "first"])
        clause = draws.choices(["", f"unless {formula()}", f"otherwise {formula()}"], [5, 1, 1])[0]
        lines.append(f"norm R{number} {{ forall a, t ({condition} -> {formula()}) {clause} }}")
    return "\n".join(lines)


def main() -> None:
    draws = random.Random(int(sys.argv[1]) if len(sys.argv) > 1 else 1)
    for count, size, actions, widest in KINDS:
        started = time.process_time()
        spaces = [normdsl.parse(random_space(draws, size, actions, widest)) for _ in range(count)]
        codes = [{finding.code for finding in normdsl.lint(space, timeout=SECONDS)} for space in spaces]
        unproved, unsettled = (sum(code in found for found in codes) for code in ("unproved", "unsettled"))
        print(
            f"{count} spaces of {size} norms, {actions} actions, windows up to {widest}: "
            f"{unproved} unproved, {unsettled} unsettled, {time.process_time() - started:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
