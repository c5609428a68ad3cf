"""A small log with known counts, and scenarios that check it."""

import polars as pl

# Five orders. By time 9, a1 and a2 are served in time, a3 and a4 late, and a5 never.
LOG = """agent,t,action,role,desk
a1,1,Order,Clerk,north
a1,2,Serve,Clerk,north
a2,2,Order,Clerk,south
a2,4,Serve,Clerk,south
a3,3,Order,Boss,north
a3,7,Serve,Boss,north
a4,4,Order,Clerk,south
a4,9,Serve,Clerk,south
a5,6,Order,Boss,north
"""

NORMS = """
role Staff = {Clerk, Boss}
action Does({Order, Serve})
norm prompt { forall a (Does(a, Order) -> eventually[0, 2] Does(a, Serve)) }
norm ordered { forall a (Does(a, Serve) -> once Does(a, Order)) }
space waits for k in 1..6 { forall a (Does(a, Order) -> eventually[0, k] Does(a, Serve)) }
"""

CHECK = 'check { log = "orders.csv"  norms = [prompt, ordered] }'
SAMPLED = 'check { log = "orders.csv"  norms = sample(waits, 2) }\nsweep check.as_of in [6, 9]'


def write_scenario(folder, body=CHECK, norms=NORMS, log=LOG):
    folder.mkdir(exist_ok=True)
    (folder / "orders.csv").write_text(log, encoding="utf-8")
    path = folder / "study.scenario"
    path.write_text(f'{norms}\nscenario "Orders" {{\n{body}\n}}\n', encoding="utf-8")
    return path


def tables_in(folder):
    tables = {path.name: pl.read_parquet(path).to_dicts() for path in (folder / "tables").iterdir()}
    assert "check.norms.parquet" in tables
    return tables
