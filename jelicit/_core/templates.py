"""HTML templates. Every value that they show is escaped, unless it is `Markup`."""

from collections.abc import Callable

import jinja2
from markupsafe import Markup


def environment(package: str) -> jinja2.Environment:
    """The templates of a package, with escaping on."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def renderer(templates: jinja2.Environment) -> Callable[..., Markup]:
    """A function that fills a template, by name, from keywords."""
    return lambda name, /, **context: Markup(templates.get_template(name).render(**context))
