"""`lint` in a world: its time on a commons with 60 candidate norms."""

import time
from itertools import product

import normdsl

COMMONS = """
role Fisher
action Does({Fish, Restock})
state stock: number
state tired: bool

world for a {
  shared stock in 0..20 = 20
  own tired = false
  next stock = a.stock + 1 - count b: Fisher (Does(b, Fish)) + 2 * count b: Fisher (Does(b, Restock))
  next tired = Does(a, Fish) and chance(0.3)
  can Fish when not a.tired and a.stock > 0
  pay 1 when Does(a, Fish)
  pay -0.7 when Does(a, Restock)
}
"""


def candidates() -> list[str]:
    """Ten conditions, each with six requirements."""
    conditions = [
        "Does(a, Fish)",
        "Does(a, Restock)",
        "previous Does(a, Fish)",
        "a.tired",
        "a.stock < 5",
        "a.stock < 10",
        "a.stock > 15",
        "t mod 3 = 0",
        "count b: Fisher (Does(b, Fish)) > 3",
        "exists b: Fisher (b != a and previous Does(b, Restock))",
    ]
    requirements = [
        "Does(a, Fish)",
        "not Does(a, Fish)",
        "Does(a, Restock)",
        "next not Does(a, Fish)",
        "later[0, 3] Does(a, Restock)",
        "later[0, 2] Does(a, Fish)",
    ]
    return [f"{condition} -> {requirement}" for condition, requirement in product(conditions, requirements)]


def show(label: str, text: str) -> None:
    norms, started = normdsl.parse(text), time.process_time()
    result = normdsl.lint(norms)
    print(f"{label}: {time.process_time() - started:.3g} s; {result.summary}", flush=True)


def main() -> None:
    norms = "\n".join(
        f"norm C{number} {{ forall a, t ({rule}) }}" for number, rule in enumerate(candidates())
    )
    show("without the world", COMMONS.partition("world")[0] + norms)
    show("with it", COMMONS + norms)


if __name__ == "__main__":
    main()
