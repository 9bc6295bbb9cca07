"""One self-contained page: the finding, then sections, then versions."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from jelicit._core.storage import StrPath, atomic_path
from jelicit.report._blocks import Block, Tone
from jelicit.report._templates import render

_PACKAGES = ("jelicit", "jax", "numpyro", "numpy", "scipy", "matplotlib")


@dataclass(frozen=True)
class Page:
    """A page that needs no other file, runs no script and prints well.

    Parameters
    ----------
    finding
        The blocks that come first, in a box. A plain string is a paragraph.
    body
        The other blocks, usually from `section`.
    tone
        The colour of the box: "good", "warn", "bad" or none.
    """

    title: str
    finding: Sequence[Block]
    body: Sequence[Block] = ()
    tone: Tone = ""
    subtitle: str = ""

    def html(self, template: str = "page.html", **context: Any) -> str:
        """The page. Another `template` extends page.html and fills its block ``body``."""
        versions = {name: version(name) for name in _PACKAGES}
        versions["Python"] = platform.python_version()
        return str(render(template, page=self, versions=versions, **context))

    def write(self, path: StrPath, template: str = "page.html", **context: Any) -> None:
        """Write `html` atomically."""
        text = self.html(template, **context)
        with atomic_path(path) as scratch:
            # A file's name need not be valid Unicode.
            scratch.write_text(text, encoding="utf-8", errors="replace")
