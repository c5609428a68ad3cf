"""Norms over data, on synthetic logs in which all files differ: python -m benchmarks.data_speed [EVENTS]"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import normdsl
from benchmarks.data_peers import PEERS
from benchmarks.measure import NORMDSL, best_time, command_time, show_ratio

USERS = 1_000
OPEN_FILES = 1_000
CLOSING = {
    "per": """action Open  action Close
        norm n { forall a (Close(a) -> previous (not Close(a) since Open(a))) }
        log { agent = "file" }""",
    "arguments": """log { agent = none }  sort File from "file"  action Open(File)  action Close(File)
        norm n { forall a, f: File (Close(a, f) -> previous (not Close(a, f) since Open(a, f))) }""",
    "quantifier": """log { agent = none }  sort File from "file"  action Open(File)  action Close(File)
        norm n { forall a (Close(a, _) -> forall f: File (
          Close(a, f) -> previous (not Close(a, f) since Open(a, f)))) }""",
    "let": """log { agent = none }  state file: text  action Open  action Close
        norm n { forall a (Close(a) -> let f = a.file (
          previous (not (Close(a) and a.file = f) since (Open(a) and a.file = f)))) }""",
}
ACCESS = """log { agent = none }  sort User from "user"  sort File from "file"
    action Login(User)  action Logout(User)  action Open(File)  action Close(File)  action Access(User, File)
    norm n { forall a, u: User, f: File (
      Access(a, u, f) -> (not Logout(a, u) since Login(a, u)) and (not Close(a, f) since Open(a, f))) }"""


def write_log(path: Path, events: int, access: bool, seed: int = 7) -> Path:
    """Each file is opened and closed once, but one in a hundred is closed first. Accesses fall around that time."""
    random = np.random.default_rng(seed)
    files = events // (5 if access else 2)
    names = pl.Series(random.permutation(files)).cast(pl.String).str.pad_start(8, "0")
    opened = np.arange(files, dtype=float)
    lasts = random.exponential(OPEN_FILES, files) * np.where(random.random(files) < 0.01, -1, 1)

    def rows(action: str, at: np.ndarray, has_user: bool, has_file: bool) -> pl.DataFrame:
        users = "user" + pl.Series(random.integers(USERS, size=files)).cast(pl.String)
        return pl.select(
            at=at,
            action=pl.lit(action),
            user=users if has_user else pl.lit(None, pl.String),
            file="/data/" + names + ".txt" if has_file else pl.lit(None, pl.String),
        )

    parts = [rows("Open", opened, False, True), rows("Close", opened + lasts, False, True)]
    if access:
        parts += [rows("Access", opened + 1.05 * lasts * random.random(files), True, True) for _ in range(2)]
        sessions = rows("Login", opened + random.random(files), True, False)
        parts.append(
            sessions.with_columns(action=pl.Series(random.choice(["Login", "Logout"], files, p=[0.9, 0.1])))
        )
    log = pl.concat(parts).sort("at").with_row_index("time").drop("at")
    (log if access else log.drop("user")).write_csv(path)
    return path


def counts(source: str, path: Path) -> tuple[int, int]:
    return normdsl.check(normdsl.parse(source), path).summary.select("satisfied", "violated").row(0)


def times(source: str, path: Path) -> tuple[float, float]:
    """Reading the file and judging it in a running Python, and the whole command."""
    norms = path.with_suffix(".norm")
    norms.write_text(source)
    return best_time(lambda: counts(source, path), 5), command_time([*NORMDSL, "check", norms, path])


def closing(folder: Path, events: int) -> None:
    path = write_log(folder / "closing.csv", events, access=False)
    assert len({counts(source, path) for source in CLOSING.values()}) == 1
    found = {form: times(source, path) for form, source in CLOSING.items()}
    for form, (call, command) in found.items():
        ratios = (own / per for own, per in zip((call, command), found["per"], strict=True))
        print(
            "open and close, {}: {:.3f} s, command {:.3f} s; {:.2f} and {:.2f} times `per`".format(
                form, call, command, *ratios
            )
        )


def access(folder: Path, events: int) -> None:
    path = write_log(folder / "access.csv", events, access=True)
    expected, (call, command) = counts(ACCESS, path), times(ACCESS, path)
    for name, peer in PEERS.items():
        assert peer(path) == expected, name
        show_ratio(f"access, {name}", call, best_time(lambda peer=peer: peer(path), 5))
        script = [sys.executable, "-m", "benchmarks.data_peers", path, name]
        show_ratio("  the whole command", command, command_time(script))


def growth(folder: Path, events: int) -> None:
    for name, source in {"arguments": CLOSING["arguments"], "let": CLOSING["let"], "access": ACCESS}.items():
        for size in (events // 10, events, events * 10):
            path = write_log(folder / "growth.csv", size, access=source is ACCESS)
            wall, user, system = min(spent(source, path) for _ in range(2))
            print(
                f"growth, {name}, {size:,} events: {wall:.2f} s; CPU {user:.2f} s user, {system:.2f} s system"
            )


def spent(source: str, path: Path) -> tuple[float, float, float]:
    before = os.times()
    counts(source, path)
    after = os.times()
    return after.elapsed - before.elapsed, after.user - before.user, after.system - before.system


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (closing, access, growth):
            part(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
