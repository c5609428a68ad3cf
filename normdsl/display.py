"""How a result shows itself in a notebook."""

from __future__ import annotations

from importlib import import_module
from typing import Literal

# A notebook asks the object for its HTML, but no result may depend on the reports that draw it.
# So the module of renderers is named here, as a plug-in is, and looked up only when a notebook asks.
_RENDERERS = "normdsl.notebook"


def rendered(renderer: Literal["as_html", "as_latex"], shown: object) -> str | None:
    text: str | None = getattr(import_module(_RENDERERS), renderer)(shown)
    return text


class Displayed:
    """A base class that gives a result the method through which Jupyter asks for its HTML."""

    def _repr_html_(self) -> str | None:
        return rendered("as_html", self)
