"""Standard output and standard error, as every command needs them."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from normdsl.files import writing

# Windows gives the second for a closed pipe.
_READER_LEFT = (errno.EPIPE, errno.EINVAL)


class _Stream:
    """Drops its text once nobody reads it, so that a command ends its work and gives its true exit status."""

    def __init__(self, stream: TextIO | None, name: str) -> None:
        self._stream = stream or io.StringIO()
        self._name = name
        if isinstance(stream, io.TextIOWrapper):
            # A console that lacks a character shows a question mark, which beats failing at the last step.
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as fault:
            self._give_up(fault)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as fault:
            self._give_up(fault)

    def _give_up(self, fault: OSError) -> None:
        # Python flushes the stream once more as it exits, and a failure there would change the status.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, self._stream.fileno())
        os.close(nowhere)
        if fault.errno not in _READER_LEFT and self._name:
            with writing(self._name):
                raise fault


@contextmanager
def standard_streams() -> Iterator[None]:
    """Redirected text is UTF-8. A failure to write standard error is passed over, as it could not be told."""
    out, err = cast(TextIO, _Stream(sys.stdout, "the output")), cast(TextIO, _Stream(sys.stderr, ""))
    with redirect_stdout(out), redirect_stderr(err):
        yield
