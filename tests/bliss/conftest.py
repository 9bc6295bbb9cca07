import os

import jax
import pandas as pd
import pytest

import jelicit as je
from jelicit.bliss import simulate, simulate_experts

FULL_SIZE = os.environ.get("FULL_SIZE") == "1"


@pytest.fixture(scope="session")
def data():
    return simulate(n=80, p=40, seed=1)


@pytest.fixture(scope="session")
def experts(data):
    return simulate_experts(data, seed=2)


@pytest.fixture(scope="session")
def post(data):
    return je.fit_bliss(data.x, data.y, data.grid)


@pytest.fixture(scope="session")
def shared_curves(shared):
    def read(name):
        table = pd.read_csv(shared / name)
        return table.to_numpy()[:, 1:], table["y"].to_numpy(), table.columns[1:].to_numpy(float)

    return read


@pytest.fixture
def as_if_gpu(monkeypatch):
    """The GPU's path through the code, computed on whatever JAX has."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    return {"device": "gpu", "chains": 4}


@pytest.fixture(
    params=["cpu", *([pytest.param("gpu", marks=pytest.mark.slow)] if FULL_SIZE else [])]
)
def path(request):
    """Options that take each device's path. On a CPU the GPU's is slow, so CI takes it less."""
    return request.getfixturevalue("as_if_gpu") if request.param == "gpu" else {"device": "cpu"}


@pytest.fixture(scope="session")
def rain(shared):
    return pd.read_csv(shared / "data/curves/daily_rain.csv").to_numpy(float)[:, 1:]
