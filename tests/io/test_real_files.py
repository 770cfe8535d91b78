"""Files that solvers wrote, against values computed from them with plain netCDF4, torch and numpy."""

import numpy as np
import pytest
import torch
import xarray as xr
from pytest import approx  # noqa: PT013

import neml2
from neml2.types import MRP, R2, SR2, WR2, Scalar, Tensor, Vec
from tests.io.files import MANDEL, full, mises

pytestmark = pytest.mark.filterwarnings("ignore:.*guessed from shapes")

RESULTS = [
    "neml2/v2.0.0_free_sintering.pt",
    "neml2/v2.1.0_isoharden.pt",
    "neml2/v2.1.6_bilinear_unload.pt",
    "neml2/v3_perfect_plasticity.pt",
    "neml2/v3_taylor.pt",
]
OPTIONS = {
    **{name: {} for name in RESULTS},
    **{f"fields/{name}.e": {} for name in ("nimble_ipt", "plane_strain4", "poly8_sym6")},
    **{f"fields/{name}.e": {} for name in ("stress_full9", "strip2d_zx")},
    "fields/neml_sym6.csv": {"shear": "tensor"},
    "neml2/cp_basic.csv": {"shear": "mandel"},
    "neml2/zener_reference.csv": {"shear": "mandel"},
}


@pytest.fixture
def load(shared_data):
    return lambda name, **options: neml2.load(shared_data / name, **OPTIONS[name], **options)


def physical(field):
    assert type(field) is SR2
    return field.data.numpy() / MANDEL


def von_mises(field):
    return mises(full(physical(field)))


def close(expected):
    """Equal to the ten digits that the values are given with."""
    return approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("name", OPTIONS)
def test_conversion_to_netcdf_and_back(shared_data, tmp_path, load, name):
    with neml2.open_dataset(shared_data / name, **OPTIONS[name]) as original:
        neml2.save(tmp_path / "copy.nc", original)
        with neml2.open_dataset(tmp_path / "copy.nc") as copy:
            xr.testing.assert_equal(copy, original)
    before, after = load(name), neml2.load(tmp_path / "copy.nc")
    assert list(after) == list(before)
    for key, field in before.items():
        assert (type(after[key]), after[key].dims, after[key].roles) == (type(field), field.dims, field.roles)
        torch.testing.assert_close(after[key].data, field.data, rtol=0, atol=0, equal_nan=True)


@pytest.mark.filterwarnings("ignore:.*torch.jit.load")
@pytest.mark.parametrize("name", RESULTS)
def test_every_number_is_the_one_that_torch_reads(shared_data, load, name):
    path, fields = shared_data / name, load(name)
    tensors = torch.load(path, weights_only=True) if "v3" in name else torch.jit.load(path).state_dict()
    for key, tensor in tensors.items():
        if "v2.0.0" in name:
            ours = fields[key].data.reshape(tensor.shape)
        else:
            side, step, variable = key.split(".", 2)
            ours = fields[f"{side}.{variable}"].data[int(step)]
        np.testing.assert_allclose(ours, tensor.detach().expand_as(ours), rtol=5e-16, atol=1e-300)


def test_taylor(load):
    fields = load("neml2/v3_taylor.pt", dims=("point", "grain"), types={"*orient*": MRP, "*vorticity": WR2})
    assert fields["output.z"].data[99, 0, 0].item() == close(130.7918712)
    assert fields["output.slip_hardening"].data[99].mean().item() == close(38.12266622)
    assert physical(fields["output.elastic_strain"])[99, 0, 3, :3].sum() == close(2.415397018e-4)
    assert fields["output.orientation"].dims == ("step", "point", "grain", "mrp")
    assert fields["input.vorticity"].dims == ("step", "point", "wr2")
    assert fields["output.z"].data[0].isnan().all()


def test_perfect_plasticity(load):
    fields = load("neml2/v3_perfect_plasticity.pt")
    assert von_mises(fields["output.stress"])[[8, 99], 0] == close([932.4009324, 1000])
    assert fields["output.plastic_strain"].data[99, 19, 0].item() == close(0.09133333333)
    assert fields["output.flow_rate"].shape == (100, 20)


def test_bilinear_unload(load):
    name = "neml2/v2.1.6_bilinear_unload.pt"
    assert type(load(name)["output.traction"]) is Tensor
    fields = load(name, types={"output.traction": Vec})
    assert fields["output.traction"].dims == ("step", "vec")
    assert fields["output.traction"].data[14].norm().item() == close(5.968287349)
    assert fields["output.damage"].data[[22, 29]].tolist() == close([0.9310841539, 0.9851052317])


def test_isoharden(load):
    fields = load("neml2/v2.1.0_isoharden.pt")
    assert von_mises(fields["output.state/S"])[99, [0, 19]] == close([237.8949930, 104.2316161])
    assert fields["output.state/internal/ep"].data[99, 19].item() == close(0.09909665933)


def test_free_sintering(load):
    fields = load("neml2/v2.0.0_free_sintering.pt")
    assert physical(fields["output.state/S"])[-1, 9, :3].mean() == close(7556.166742)
    assert fields["output.state/internal/f"].data[-1, 9].item() == close(0.1295283013)
    assert fields["input.forces/T"].data[-1, 0].item() == close(1800)
    assert fields["input.forces/T"].dims == ("step", "dim_0")


def test_cp_basic(load):
    fields = load("neml2/cp_basic.csv")
    assert [type(field) for field in fields.values()] == [SR2, WR2, SR2]
    stress = full(physical(fields["stress"])[-1])
    assert mises(stress) == close(223.0399300)
    assert np.linalg.eigvalsh(stress)[-1] == close(148.6248798)
    assert stress[0, 1] == close(-9.759790080)


def test_zener(load):
    stress = load("neml2/zener_reference.csv")["s"]
    equivalent = von_mises(stress)
    assert [equivalent.max(), equivalent[-1]] == close([42.53745004, 15])
    assert stress.coords["time"][equivalent.argmax()] == close(0.05)


def test_moose_postprocessors(load):
    stress = load("fields/neml_sym6.csv")["stress"]
    assert stress.coords["time"][100] == 10000
    assert stress.data[100, 0].item() == 356.77492951816
    assert von_mises(stress)[100] == approx(356.774929517335, rel=1e-14)


def test_poly8(load):
    stress = load("fields/poly8_sym6.e")["stress"]
    expected = [0.9086109651, 0.9081709378, 0.4271636834, -0.0787283728, -0.0343103079, 0.1055274081]
    assert physical(stress)[-1, 0] == approx(expected, abs=1e-10)
    assert [von_mises(stress)[-1, 0], von_mises(stress)[-1].max()] == close([0.53583018961114, 3.7685828021])


def test_nine_components_in_two_blocks(load):
    stress = load("fields/stress_full9.e")["stress"]
    assert (type(stress), stress.shape) == (R2, (2, 609, 3, 3))
    expected = [-75197674.07463, -6552434.75143, -36584316.11544, -78295.11722, -2242.46350, -5986232.22546]
    np.testing.assert_allclose(stress.data[-1, 0], full(expected), rtol=0, atol=1e-5)
    equivalent = mises(stress.data[-1].numpy())
    assert (equivalent.max(), equivalent.argmax()) == (close(73328392.53186), 64)


def test_plane_strain(load):
    fields = load("fields/plane_strain4.e")
    assert [name for name, field in fields.items() if type(field) is not Scalar] == ["disp"]
    assert (fields["strain_xx"].dims, fields["strain_xx_node"].dims) == (
        ("time", "element"),
        ("time", "node"),
    )
    last = {name: field.data[-1].numpy() for name, field in fields.items()}
    assert [last["strain_xx"][0], last["strain_xy"][0]] == close([0.00200596847107, -0.00622353276625])
    assert last["vonmises_stress"][0] == close(27373473.3174737)
    first_block = fields["block"].data.numpy() == 1
    assert np.median((last["stress_xy"] / last["strain_xy"])[first_block]) == close(1538461538.46)


def test_strip_spelt_with_zx(load):
    fields = load("fields/strip2d_zx.e")
    expected = [-914587.24935, -19997300.32256, -914910.04431, 0, 0, 3223.05572]
    assert physical(fields["stress"])[-1, 0] == approx(expected, abs=1e-5)
    assert von_mises(fields["stress"])[-1, :22].max() == close(19082552.49435)
    assert fields["ASR_strain"].data.isnan().all(0).all(-1).tolist() == [False] * 22 + [True]


def test_integration_points(load):
    fields = load("fields/nimble_ipt.e")
    gradient = fields["deformation_gradient"].sel(qp=1)
    assert type(gradient) is R2
    assert [gradient.data[-1, 1, 0, 1].item(), gradient.data[-1, 1, 1, 0].item()] == approx([5e-5, 0])
    assert von_mises(fields["stress"].sel(qp=1))[-1, 1] == close(6928203.2332)
    assert (type(fields["stress"]), fields["stress"].sizes["qp"]) == (SR2, 8)
