"""The 32 norms in hand-written Polars. It trusts its input to be sorted and clean, and only counts.

As a script: python -m benchmarks.check_polars LOG.csv wide|long
"""

import json
import sys

import polars as pl

from benchmarks.check_rules import ACTIONS, RULES, TESTS, primes

ROLES = pl.Enum(["Assistant", "Chief"])


def counts(steps: pl.DataFrame, engine: str = "in-memory", agents: bool = False) -> list[tuple[int, ...]]:
    """Each norm's satisfied and violated steps and, if asked, the agents that it applied to and that violated it.

    `steps` has agent, t, role and a bool column for each action.
    """
    t, latest = pl.col("t"), steps["t"].max()
    tests = pl.sum_horizontal(pl.col(TESTS).cast(pl.UInt8))
    # One rising key for all agents is several times faster than `over("agent")`.
    same_agent = pl.col("agent") == pl.col("agent").shift(1)
    frame = steps.lazy().with_columns(
        tests=tests,
        three=pl.all_horizontal(TESTS[:3]),
        two=pl.sum_horizontal(pl.col(TESTS[3:6]).cast(pl.UInt8)) >= 2,
        follows=same_agent.fill_null(False),
        key=pl.col("agent").to_physical().cast(pl.Int32) * (latest + 100) + t,
        Chief=pl.col("role") == "Chief",
        Assistant=pl.col("role") == "Assistant",
    )
    frame = frame.with_columns(any=pl.col("tests") > 0, many=pl.col("tests") > 4, few=pl.col("tests") < 3)
    recalled = {condition[1] for _, condition, _ in RULES if condition[0] == "without"}
    last = {
        name: pl.when(name).then("key").otherwise(-100).cum_max().shift(1, fill_value=-100)
        for name in recalled
    }
    frame = frame.with_columns((pl.col("key") - key).alias(f"since {name}") for name, key in last.items())

    def applies(role: str | None, condition: tuple) -> pl.Expr:
        match condition:
            case "mod", period, remainder:
                holds = t % period == remainder
            case ("prime",):
                holds = t.is_in(primes(latest))
            case "previous", fact, wanted:
                holds = pl.col("follows") & (pl.col(fact) if wanted else ~pl.col(fact)).shift(
                    1, fill_value=False
                )
            case "without", fact, width:
                holds = pl.col(f"since {fact}") > width
            case _:
                holds = pl.col("Chief") | pl.col("Assistant")
        return holds if role is None else holds & pl.col(role)

    frame = frame.with_columns(applies(*rule[:2]).alias(str(number)) for number, rule in enumerate(RULES))
    sums = (
        (pl.col(str(number)) & side).sum().alias(f"{number}.{place}")
        for number, (_, _, required) in enumerate(RULES)
        for place, side in enumerate([pl.col(required), ~pl.col(required)])
    )
    if not agents:
        row = frame.select(sums).collect(engine=engine).row(0)
        return list(zip(row[::2], row[1::2], strict=True))
    each = (
        frame.set_sorted("agent").group_by("agent").agg(sums).drop("agent").collect(engine=engine).to_numpy()
    )
    met, unmet = each[:, ::2], each[:, 1::2]
    totals = (met, unmet, met + unmet > 0, unmet > 0)
    return list(zip(*(total.sum(axis=0).tolist() for total in totals), strict=True))


def read(path: str, form: str) -> pl.DataFrame:
    types = {"agent": pl.Categorical, "t": pl.Int32, "role": ROLES}
    if form == "wide":
        rows = pl.scan_csv(path, schema=types | dict.fromkeys(ACTIONS, pl.Int8))
        rows = rows.with_columns(pl.col(ACTIONS).cast(pl.Boolean))
    else:
        rows = pl.scan_csv(path, schema=types | {"action": pl.Enum(ACTIONS)})
        bit = pl.lit(2, pl.UInt8).pow(pl.col("action").to_physical()).fill_null(0)
        rows = rows.group_by("agent", "t", maintain_order=True).agg(pl.col("role").first(), bits=bit.sum())
        rows = rows.with_columns(
            (pl.col("bits") & 1 << place > 0).alias(name) for place, name in enumerate(ACTIONS)
        )
    return rows.with_columns(pl.col("agent").rle_id()).collect()


if __name__ == "__main__":
    print(json.dumps(counts(read(*sys.argv[1:]))))
