"""The `normdsl` command, called in this process."""

import contextlib
import io
import json
from dataclasses import dataclass

import pytest

from normdsl.cli.main import main


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def normdsl_command(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return Finished(stop.value.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
