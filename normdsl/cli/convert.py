"""`normdsl convert`."""

from pathlib import Path
from typing import Annotated

import typer


def convert(model: Annotated[Path, typer.Argument(metavar="MODEL.decl", help="A Declare model.")]) -> None:
    """Print a Declare model as a .norm file, with one norm for each constraint."""
    from normdsl.language.declare.convert import Conversion
    from normdsl.language.loader import parse, read_source

    source = Conversion(read_source(model)).source
    parse(source.text, source.name)
    print(source.text, end="")
