"""The largest Bliss problems. This loads no JAX, so that a command can refuse one at once."""

from collections.abc import Sequence

from jelicit._core.errors import JelicitError

MAX_GRID_POINTS = 8192  # over all functional covariates
MAX_SLOTS = 60
MAX_DRAWS = 256_000  # in a study
MAX_VALIDATED_VALUES = 50_000_000  # in the curves, which cross-validation holds in memory
MAX_LEVELS = 200  # of a factor
MAX_GROUPS = 10_000
MAX_GROUPED_ROWS = 20_000  # unless the family is Gaussian, since each is then read in every move


def check_size(sizes: Sequence[int]) -> None:
    """Refuse grids whose matrix of cross-products would not fit in ordinary memory."""
    total = sum(sizes)
    if total > MAX_GRID_POINTS:
        raise JelicitError(
            f"The curves have {total:,} grid points and the limit is {MAX_GRID_POINTS:,}: a fit "
            f"could take {5 * 8 * total**2 / 1e9:,.1f} GB; average neighbouring points, or check "
            "that each row is one curve."
        )
