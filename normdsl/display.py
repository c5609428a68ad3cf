"""How a result shows itself in a notebook."""

from __future__ import annotations

# A notebook asks the object for its HTML, but drawing is the job of `report`, which no result may depend on.
# So the renderer is named here, as a plug-in is, and looked up only when a notebook asks.
_RENDERER = "normdsl.report.notebook:as_html"


class Displayed:
    def _repr_html_(self) -> str:
        from pkgutil import resolve_name

        html: str = resolve_name(_RENDERER)(self)
        return html
