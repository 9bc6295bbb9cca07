import os
from pathlib import Path

import pandas as pd
import pytest

# Compiling is most of the tests' time, so workers and subprocesses share what they compile.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parent / ".pytest_cache/jax"))
# PyMC would otherwise build each small graph with a C compiler or Numba.
os.environ.setdefault("PYTENSOR_FLAGS", "cxx=,linker=py")


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party data and reference answers that sits beside the checkout."""
    folder = Path(__file__).resolve().parent.parent / "shared"
    if not (folder / "reference").is_dir():
        pytest.skip("needs the third-party data in ../shared")
    return folder


@pytest.fixture(scope="session")
def tristan(shared):
    table = pd.read_csv(shared / "data/judgements/tristan_proportions.csv")
    return {
        name: rows[["q05", "q50", "q95"]].to_numpy().reshape(18, -1, 3) / 100
        for name, rows in table.groupby("set")
    }


@pytest.fixture
def float64():
    """For tests that call cores. Edges are tested without it, as users call them."""
    import jax  # only after its cache is set

    with jax.enable_x64(True):
        yield
