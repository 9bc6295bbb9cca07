"""Open a saved record of either kind."""

from jelicit._core.errors import JelicitError
from jelicit._core.storage import StrPath
from jelicit.session._proportions import Session
from jelicit.session._pseudo_data import PseudoDataSession
from jelicit.session.record import read_record


def open_record(path: StrPath) -> Session | PseudoDataSession:
    """Replay a saved record, ready for its next step. `jelicit.load` does the same.

    Raises
    ------
    JelicitError
        If a step breaks the rules, or the feedback recorded is not what the judgements give.
    """
    document = read_record(path)
    for kind in (Session, PseudoDataSession):
        if document.get("subject") == kind.subject:
            return kind._replayed(document.get("entries", []), path)
    raise JelicitError(f"{path} is damaged: it names no known subject; restore it from a copy.")
