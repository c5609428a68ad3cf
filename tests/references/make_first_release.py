"""Make tests/runner/format_1.zip: a study, and its run folder as the first release wrote it.

    python tests/references/make_first_release.py                  compare with the committed archive
    python tests/references/make_first_release.py --write FOLDER   write the archive there

The first release is taken from this repository's history and run in a process of its own, so today's code has no
part in it. The files must be the same, apart from when, where and with which libraries' versions they were made.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import polars as pl

REPOSITORY = Path(__file__).resolve().parents[2]
ARCHIVE = REPOSITORY / "tests" / "runner" / "format_1.zip"
FIRST_RELEASE = "abfe4cb"

STUDY = """
role Staff = {Clerk, Boss}
action Does({Order, Serve})
norm prompt { forall a (Does(a, Order) -> eventually[0, 2] Does(a, Serve)) }
norm ordered { forall a (Does(a, Serve) -> once Does(a, Order)) }
space waits for k in 1..6 { forall a (Does(a, Order) -> eventually[0, k] Does(a, Serve)) }

scenario "Orders" {
repeat = 2
check { log = "orders.csv"  norms = [prompt, ordered] }
expect max(check.violated.prompt) = 3
}
"""
ORDERS = """agent,t,action,role,desk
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


def make_archive(scratch):
    code, study = scratch / "code", scratch / "study"
    packed = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=REPOSITORY)
    with tarfile.open(fileobj=io.BytesIO(packed)) as tree:
        tree.extractall(code, filter="data")
    study.mkdir()
    (study / "study.scenario").write_text(STUDY)
    (study / "orders.csv").write_text(ORDERS)
    command = [sys.executable, "-P", "-m", "normdsl", "run", "study.scenario", "--out", "out", "--jobs", "1"]
    environment = os.environ | {"PYTHONPATH": str(code)}
    subprocess.run(command, cwd=study, env=environment, check=True, stdout=subprocess.DEVNULL)
    return Path(shutil.make_archive(str(scratch / ARCHIVE.stem), "zip", study))


def contents(path):
    """Each table's schema and rows, and each other file's text without the circumstances of its making."""
    with zipfile.ZipFile(path) as archive:
        files = {entry.filename: archive.read(entry) for entry in archive.infolist() if not entry.is_dir()}
    manifest = json.loads(files["out/manifest.json"])
    circumstances = [manifest["inputs"][0]["path"], manifest["started"], manifest["started"][:10]]
    for library, version in manifest["versions"].items():
        circumstances += [f'"{library}": "{version}"', f"{library} {version}"]
    found = {}
    for name, content in files.items():
        if name.endswith(".parquet"):
            table = pl.read_parquet(content)
            found[name] = table.schema, table.rows()
            continue
        found[name] = content.decode()
        for text in circumstances:
            found[name] = found[name].replace(text, "")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--write", type=Path, metavar="FOLDER")
    folder = parser.parse_args().write
    with tempfile.TemporaryDirectory() as scratch:
        archive = make_archive(Path(scratch))
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(archive, folder / ARCHIVE.name)
            return 0
        made, committed = contents(archive), contents(ARCHIVE)
    differing = [name for name in sorted(made | committed) if made.get(name) != committed.get(name)]
    print(f"{ARCHIVE.name}: {len(differing)} of {len(made | committed)} files differ", *differing, sep="\n")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
