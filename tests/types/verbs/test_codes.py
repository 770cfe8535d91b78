"""The codes that `idxmax` returns for text labels can be picked and counted, but not averaged."""

import pytest

import neml2
from neml2.types import Scalar, functions


@pytest.fixture
def governing():
    """wind, snow, snow and dead along the axis x."""
    coords = {"case": ["wind", "dead", "snow"], "x": [0.0, 1.0, 2.0, 3.0]}
    return Scalar([[9, 1, 1, 1], [2, 2, 2, 9], [3, 9, 9, 3]], dims=("case", "x"), coords=coords).idxmax(
        "case"
    )


ALONG_X = "sum mean std var median cumsum diff differentiate integrate cumulative_integrate interpolate_na"
ARITHMETIC = {
    **{verb: lambda x, verb=verb: getattr(x, verb)("x") for verb in ALONG_X.split()},
    "quantile": lambda x: x.quantile(0.5),
    "polyfit": lambda x: x.polyfit("x", 1),
    "interp": lambda x: x.interp(x=0.5),
    "weighted": lambda x: x.mean("x", weights=x["x"]),
    "dot, first": lambda x: neml2.dot(x, x["x"]),
    "dot, second": lambda x: neml2.dot(x["x"], x),
    "groupby": lambda x: x.groupby(half=("x", [0, 0, 1, 1])).mean(),
    "rolling": lambda x: x.rolling(x=2).mean(),
    "selected": lambda x: x.isel(x=[0, 1]).mean(),
    "view": lambda x: functions.mean(x.dynamic_batch),
}


@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic_on_codes_is_refused(governing, name):
    with pytest.raises(ValueError, match="codes that stand for the texts"):
        ARITHMETIC[name](governing)


def test_the_remedies_work(governing):
    assert (governing == "snow").mean().item() == 0.5
    assert governing.groupby(governing).count().to_pandas().to_dict() == {"wind": 1, "dead": 1, "snow": 2}
    assert (governing + 0).mean().item() == (0 + 2 + 2 + 1) / 4


def test_verbs_that_pick_a_code_keep_its_text(governing):
    assert (governing.min().to_pandas(), governing.max().to_pandas()) == ("wind", "snow")
    assert governing.interp(x=[0.2, 2.9], method="nearest").to_pandas().tolist() == ["wind", "dead"]
    assert governing.interpolate_na("x", "nearest").to_pandas().tolist() == ["wind", "snow", "snow", "dead"]


def test_lazy_codes_are_refused_too(governing, tmp_path):
    neml2.save(tmp_path / "a.nc", {"governing": governing})
    with pytest.raises(ValueError, match="codes that stand for the texts"):
        neml2.read(tmp_path / "a.nc", chunks={"x": 2})["governing"].mean("x")


@pytest.mark.parametrize("method", ["mean", "integrate", "to_nodes"])
def test_a_mesh_refuses_them_too(governing, method):
    mesh = neml2.Mesh([[0], [1], [2], [3], [4]], {"bar2": [[0, 1], [1, 2], [2, 3], [3, 4]]})
    with pytest.raises(ValueError, match="codes that stand for the texts"):
        getattr(mesh, method)(governing.drop_vars("x").rename(x="element"))


def test_codes_are_not_interpolated_between_nodes_or_averaged_in_a_description(governing):
    mesh = neml2.Mesh([[0], [1], [2], [3]], {"bar2": [[0, 1], [1, 2], [2, 3]]})
    nodal = governing.drop_vars("x").rename(x="node")
    for call in (mesh.to_elements, lambda x: mesh.probe(x, [0.5])):
        with pytest.raises(ValueError, match="codes that stand for the texts"):
            call(nodal)
    assert mesh.probe(nodal.isel(node=[0, 1, 3]).rename(node="element"), [1.5]).item() == 2
    assert neml2.Fields({"governing": governing}).describe()["mean"].isna().all()


def test_codes_are_not_interpolated_to_integration_points_or_surfaces(governing):
    mesh = neml2.Mesh([[0, 0], [1, 0], [1, 1], [0, 1]], {"quad4": [[0, 1, 2, 3]]})
    mesh, codes = mesh.with_quadrature(4, order="xyz"), governing.drop_vars("x")
    run = neml2.Fields({"nodal": codes.rename(x="node")}, mesh=mesh)
    on_points = codes.rename(x="qp").retag(qp="sub").expand_dims(element=1)
    for call in (
        lambda: mesh.to_qp(run.nodal),
        lambda: mesh.to_nodes(on_points, average=False),
        run.boundary,
        lambda: run.section((0.5, 0), "x"),
    ):
        with pytest.raises(ValueError, match="codes that stand for the texts"):
            call()
