"""The one writer of `.norm` text. Nothing else quotes a name, places a bracket or spells a declaration.

- `literals`: names, texts, durations and times.
- `forms`: formulas and terms as tokens, with brackets placed by precedence. LaTeX is set from the same tokens.
- `formulas`: a core node, or all of a norm's, as such forms. `sugar` finds what lowering spelt out.
- `declarations`: records for a file's declarations and comments, and the file's text.
"""

from normdsl.language.printer.formulas import has_default_filter, show
from normdsl.language.printer.literals import (
    percent,
    show_date,
    show_duration,
    show_elapsed,
    show_name,
    show_text,
    show_time,
)

__all__ = [
    "has_default_filter",
    "percent",
    "show",
    "show_date",
    "show_duration",
    "show_elapsed",
    "show_name",
    "show_text",
    "show_time",
]
