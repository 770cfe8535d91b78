import matplotlib.pyplot as plt
import numpy as np
import pytest

from neml2.display.scene import _colours
from neml2.types import SR2

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
    _colours._given.clear()


@pytest.fixture
def physical():
    """Components xx yy zz yz xz xy over 8 times and 3 grains. Each spells its own position."""
    return 100.0 * np.arange(8)[:, None, None] + 10 * np.arange(3)[:, None] + np.arange(1, 7)


@pytest.fixture
def stress(physical):
    return SR2(
        physical,
        packing="physical",
        dims=("time", "grain"),
        coords={"time": (np.arange(8) / 4, {"units": "s"})},
        attrs={"units": "MPa", "long_name": "stress"},
    )
