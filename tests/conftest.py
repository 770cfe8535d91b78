import gc
import os
import re
from pathlib import Path

import pytest
import torch
from neml2_named._core import observers

from tests.invariants import check_results

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# The suite runs one process per core.
torch.set_num_threads(1)
# Tracing and importing make millions of objects, and by default collecting them takes a tenth of the time.
gc.set_threshold(100_000, 10, 10)

# Left to the end, one of these would keep a core busy while the other has nothing to do.
LONGEST = re.compile(
    "test_installs|test_jupyter|test_notebooks|test_one_graph|test_one_exported|test_inductor"
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not LONGEST.search(item.nodeid))


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real solver output beside the checkout. CI must have it; elsewhere its tests skip."""
    if not SHARED_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{SHARED_DATA} is absent")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _check_every_result():
    observers.append(check_results)
    yield
    observers.remove(check_results)


@pytest.fixture(scope="module")
def browser():
    """The Chromium that `CHROMIUM` names or the PATH has. CI must have one."""
    from playwright.sync_api import sync_playwright  # which the environment beside Argonne's package lacks

    from tests.display.browsing import find_chromium

    if (path := find_chromium()) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on the PATH or in CHROMIUM")
    with sync_playwright() as playwright:
        yield (started := playwright.chromium.launch(executable_path=path))
        started.close()
