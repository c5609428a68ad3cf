import os
from pathlib import Path

import pytest

from support.command import normdsl_command

UNTIDY, TIDY = b"sort A={x} #c\ndef f=1", b"sort A = {x}  #c\ndef f = 1\n"


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "ward.norm"
    path.write_bytes(UNTIDY)
    return path


def test_check_writes_nothing(file):
    checked = normdsl_command("fmt", "--check", file)
    assert (checked.status, file.read_bytes()) == (1, UNTIDY)
    assert f"would reformat {file}" in checked.out
    assert (normdsl_command("fmt", file).status, file.read_bytes()) == (0, TIDY)
    assert normdsl_command("fmt", "--check", file).status == 0


@pytest.mark.parametrize(("start", "end"), [(b"", b"\r\n"), (b"", b"\r"), (b"\xef\xbb\xbf", b"\r\n")])
def test_line_ends_and_the_byte_order_mark_stay(file, start, end):
    file.write_bytes(start + UNTIDY.replace(b"\n", end))
    normdsl_command("fmt", file)
    assert file.read_bytes() == start + TIDY.replace(b"\n", end)


def test_permissions_and_links_stay(file):
    file.chmod(0o640)
    link = file.with_name("link.norm")
    link.symlink_to(file)
    normdsl_command("fmt", link)
    assert (link.is_symlink(), file.stat().st_mode & 0o777, file.read_bytes()) == (True, 0o640, TIDY)


def test_a_failed_write_leaves_the_file_whole(file, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    failed = normdsl_command("fmt", file)
    assert failed.status == 2 and "No space left" in failed.err
    assert file.read_bytes() == UNTIDY and list(file.parent.iterdir()) == [file]


def test_a_folder_is_formatted_around_a_file_that_does_not_parse(file):
    broken, hidden = file.with_name("broken.scenario"), file.parent / ".venv" / "other.norm"
    broken.write_text("scenario {")
    hidden.parent.mkdir()
    hidden.write_bytes(UNTIDY)
    finished = normdsl_command("fmt", file.parent)
    assert finished.status == 2 and "broken.scenario:1:" in finished.err
    assert (broken.read_text(), file.read_bytes(), hidden.read_bytes()) == ("scenario {", TIDY, UNTIDY)


@pytest.mark.parametrize(
    ("name", "message"),
    [("gone.norm", "there is no file"), ("notes.txt", "must end in"), ("empty", "no .norm")],
)
def test_what_cannot_be_formatted(tmp_path, name, message):
    (tmp_path / "notes.txt").touch()
    (tmp_path / "empty").mkdir()
    finished = normdsl_command("fmt", tmp_path / name)
    assert finished.status == 2 and message in finished.err


def test_the_bundled_files_are_formatted():
    root = Path(__file__).parents[2]
    checked = normdsl_command("fmt", "--check", root / "stdlib_norms", root / "scenarios")
    assert checked.status == 0, checked.out + checked.err
