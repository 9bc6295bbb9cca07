"""An attribute that is really a part's."""

from operator import attrgetter
from typing import TYPE_CHECKING, Any


class Forward[T](property):
    """A read-only property of type T, found along a dotted path."""

    def __init__(self, path: str, doc: str) -> None:
        super().__init__(attrgetter(path))
        self.__doc__ = doc

    if TYPE_CHECKING:

        def __get__(self, instance: Any, owner: Any = None) -> T: ...  # pyright: ignore[reportIncompatibleMethodOverride]
