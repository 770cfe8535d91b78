import pytest

from neml2._kernels import blocks


@pytest.fixture(params=["plain", "in blocks"])
def both_paths(request, monkeypatch):
    """Runs a test twice: as small operands go, and as large fields go."""
    monkeypatch.setattr(blocks, "MIN_POINTS", 1 if request.param == "in blocks" else 10**30)
    monkeypatch.setattr(blocks, "BLOCK_NUMBERS", 600)
