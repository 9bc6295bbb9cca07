"""The templates in `templates/`."""

from typing import Any

from markupsafe import Markup

from jelicit._core.templates import environment, renderer

_ENVIRONMENT = environment("jelicit.report")
render = renderer(_ENVIRONMENT)


def block(name: str, **context: Any) -> Markup:
    """Call a macro of `blocks.html`."""
    return getattr(_ENVIRONMENT.get_template("blocks.html").module, name)(**context)
