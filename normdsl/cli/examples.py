"""`normdsl test`."""

import json
from typing import Annotated

import typer

from normdsl.cli import options


def test(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILES...", help=".norm or .scenario files, or bundled names such as std.vertigo."
        ),
    ],
    output: options.FormatOption = options.Format.TEXT,
) -> None:
    """Run the example blocks, and name the norms that no example satisfies or violates."""
    import normdsl
    from normdsl.audit.report import examples

    result = normdsl.test(*files)
    if output is options.Format.JSON:
        print(json.dumps(examples.as_json(result), indent=2))
    else:
        examples.print_result(result)
    raise typer.Exit(result.status)
