"""The families, under SHELF's names where it has them."""

from typing import NamedTuple

BOTH = 2


class Family(NamedTuple):
    """A base distribution of X (`side` 0), of X − lower (1), of upper − X (−1), or within `BOTH`.

    A normal or t base measured from limits describes the logarithm of the distance, or the logit.
    The Weibull is worked on the logarithm too.
    """

    base: str
    side: int
    parameters: tuple[str, ...]

    @property
    def logarithmic(self) -> bool:
        return self.side != 0 and self.base in ("normal", "t", "weibull")

    @property
    def limited(self) -> tuple[bool, bool]:
        """Whether it is measured from the lower limit, and whether from the upper."""
        return self.side > 0, self.side in (-1, BOTH)


# In order of preference among equally good fits: those that respect more limits come first.
FAMILIES = {
    "beta": Family("beta", BOTH, ("shape1", "shape2")),
    "logitnormal": Family("normal", BOTH, ("meanlogit", "sdlogit")),
    "gamma": Family("gamma", 1, ("shape", "rate")),
    "lognormal": Family("normal", 1, ("meanlog", "sdlog")),
    "weibull": Family("weibull", 1, ("shape", "scale")),
    "mirrorgamma": Family("gamma", -1, ("shape", "rate")),
    "mirrorlognormal": Family("normal", -1, ("meanlog", "sdlog")),
    "normal": Family("normal", 0, ("mean", "sd")),
    "t": Family("t", 0, ("location", "scale")),
    "logt": Family("t", 1, ("location_log", "scale_log")),
    "mirrorlogt": Family("t", -1, ("location_log", "scale_log")),
    "skewnormal": Family("skewnormal", 0, ("location", "scale", "slant")),
    "exponential": Family("exponential", 1, ("rate",)),
    "quantile": Family("quantile", 0, ()),
}
NOT_IN_SHELF = ("logitnormal", "weibull", "quantile")
