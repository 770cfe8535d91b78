"""The main job from end to end: on a real crystal-plasticity result, and in the first example."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy.spatial.transform import Rotation

import neml2
from neml2.crystal import Lattice, resolved_shear
from neml2.types import MRP, SR2, Scalar, Vec, euler_rodrigues, inner, outer, rotate, sym, von_mises

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "polycrystal.py"


@pytest.fixture(scope="module")
def arrays(shared_data):
    return dict(np.load(shared_data / "neml2" / "polycrystal.npz"))


@pytest.fixture(scope="module")
def fields(arrays):
    history = {"dims": ("time", "grain"), "coords": {"time": (arrays["time"], {"units": "s"})}}
    shear = Scalar(arrays["resolved_shear"], dims=("time", "grain", "slip"), coords=history["coords"])
    return {
        "stress": SR2(arrays["stress"], packing="mandel", **history, attrs={"units": "MPa"}),
        "orientation": MRP(arrays["orientation"], **history),
        "resolved_shear": shear.retag(slip="sub"),
        "direction": Vec(arrays["slip_direction"], 1, dims="slip"),
        "normal": Vec(arrays["slip_normal"], 1, dims="slip"),
        "volume": Scalar(arrays["volume_fraction"], dims="grain"),
    }


def test_the_resolved_shear_equals_the_stored_one(fields, arrays):
    R = euler_rodrigues(fields["orientation"])
    shear = inner(fields["stress"], sym(outer(rotate(fields["direction"], R), rotate(fields["normal"], R))))
    assert (shear.dims, shear.roles) == (("time", "grain", "slip"), ("batch", "batch", "sub"))
    np.testing.assert_allclose(shear.data, arrays["resolved_shear"], rtol=0, atol=1e-10)
    np.testing.assert_allclose(
        resolved_shear(fields["stress"], fields["orientation"], fields).data, shear.data, rtol=0, atol=1e-10
    )


def test_the_slip_systems_of_fcc_are_the_stored_ones(fields, arrays):
    shear = resolved_shear(fields["stress"], fields["orientation"], Lattice("fcc").slip_systems())
    np.testing.assert_allclose(np.sort(abs(shear).data), np.sort(abs(arrays["resolved_shear"])), atol=1e-10)


def test_von_mises_check_values(fields):
    last = fields["stress"].sel(time=0.5)
    assert von_mises(last.isel(grain=3)).item() == pytest.approx(238.3673712, abs=1e-7)
    assert von_mises(last.mean("grain", weights=fields["volume"])).item() == pytest.approx(
        215.7444473, abs=1e-7
    )


def test_every_field_comes_back_and_plain_xarray_reads_physical_components(fields, arrays, tmp_path):
    neml2.save(tmp_path / "run.nc", fields)
    loaded = neml2.load(tmp_path / "run.nc")
    assert list(loaded) == list(fields)
    for name, field in fields.items():
        back = loaded[name]
        assert (type(back), back.dims, back.roles, back.attrs) == (
            type(field),
            field.dims,
            field.roles,
            field.attrs,
        )
        np.testing.assert_equal(dict(back.coords), dict(field.coords))
        np.testing.assert_array_max_ulp(back.data.numpy(), field.data.numpy(), 2)
    assert loaded["stress"]["time"].attrs == {"units": "s"}
    with xr.open_dataset(tmp_path / "run.nc") as plain:
        np.testing.assert_allclose(plain["stress"].sel(sr2="xy"), arrays["stress"][..., 5] / np.sqrt(2))


def test_the_example_writes_a_history_that_obeys_its_equations(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "von_mises" in capsys.readouterr().out
    result = neml2.load("polycrystal.nc")
    assert result["slip_rate"].sub_batch_shape == (12,)
    # In steady flow the slip rates add up to the imposed rate, but for a small elastic part.
    direction, normal = (example["SYSTEMS"][name].data.numpy() for name in ("direction", "normal"))
    Q = Rotation.from_mrp(result["orientation"].data[-1].numpy()).as_matrix()
    plastic = np.einsum("gs,gia,sa,gjb,sb->gij", result["slip_rate"].data[-1], Q, direction, Q, normal)
    imposed = np.array([[0.1, 0.02, 0], [0.02, -0.05, 0], [0, 0, -0.05]])
    np.testing.assert_allclose((plastic + plastic.swapaxes(1, 2)) / 2, [imposed] * 8, atol=3e-3)
    # With no spin imposed, the lattice turns against the plastic spin.
    before = Rotation.from_mrp(result["orientation"].data[-2].numpy())
    spin = (Rotation.from_matrix(Q) * before.inv()).as_rotvec() / np.diff(result["stress"].coords["time"])[-1]
    plastic_spin = (plastic - plastic.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]] / 2
    np.testing.assert_allclose(spin, -plastic_spin, atol=2e-3)
