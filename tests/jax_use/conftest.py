import pytest

import jelicit as je
from jelicit.univariate import FAMILIES

QUICK = ("beta", "mirrorlognormal", "dirichlet")


def marked(names):
    """Each of these compiles for seconds, so the quick tests take one of each sort."""
    return [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in names]


@pytest.fixture(scope="session")
def panel():
    values = [[14, 18, 23], [20, 26, 29], [12, 15, 21]]
    return je.fit_distributions(
        je.Judgements.from_quartiles(values, lower=10, upper=40, labels=list("ABC"))
    )


@pytest.fixture(params=marked([*FAMILIES, "truncated", "linear pool", "log pool", "cut pool"]))
def distribution(request, panel):
    match request.param:
        case "exponential":
            return je.fit_distributions(14, 0.5, 10, 40)["best"]
        case "truncated":
            return panel["t"].at(0).truncated()
        case "linear pool" | "log pool":
            return je.pool(
                panel.choose(["lognormal", "normal", "t"]), [1, 2, 3], request.param[:-5]
            )
        case "cut pool":
            return je.pool(panel, family="normal").truncated()
    return panel[request.param].at(0)


@pytest.fixture(params=marked(["dirichlet", "mixture", "generalised"]))
def prior(request):
    return {
        "dirichlet": je.fit_dirichlet([[0.5, 0.6], [0.22, 0.35], [0.11, 0.2]], [0.25, 0.75]),
        "mixture": je.pool_dirichlets(je.Dirichlet([[8, 3, 2], [2, 6, 5]]), [1, 3]),
        "generalised": je.GeneralisedDirichlet([20, 2], [45, 1.5], [2, 0, 1]),
    }[request.param]
