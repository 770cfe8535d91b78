import numpy as np
import pytest
import torch

import neml2
from neml2 import AxisError
from neml2.types import R2, SR2, SSR4, Quaternion, Scalar, Vec

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def fields(names, **attrs):
    """The n-th name holds n and 10 n."""
    numbered = enumerate(names.split() if isinstance(names, str) else names, 1)
    return neml2.Fields({name: Scalar([n, 10 * n], dims="element", attrs=attrs) for n, name in numbered})


def first(value):
    return value.isel(element=0).to_numpy().ravel()


def test_numbers_become_integer_labels_of_a_sub_axis_in_place_of_their_fields():
    run = fields("a rho_10 rho_02 rho_total my_rho_3 rho_1", units="1/m^2").assign_attrs(title="t")
    result = run.gather("rho_{slip}")
    assert (list(result), result.attrs, len(run)) == (
        ["a", "rho", "rho_total", "my_rho_3"],
        {"title": "t"},
        6,
    )
    assert (result.rho.roles, result.rho.attrs) == (("batch", "sub"), {"units": "1/m^2"})
    assert (result.coords["slip"].tolist(), first(result.rho).tolist()) == ([1, 2, 10], [6, 3, 2])


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("T_20 T_-40 T_100", [-40, 20, 100]),
        ("T_1 T_0.5 T_1.5", [0.5, 1, 1.5]),
        ("T_1 T_1e-3 T_2", [1e-3, 1, 2]),
    ],
)
def test_labels_may_be_any_numbers(names, labels):
    run = fields(names).gather("T_{x}")
    assert (list(run), run.coords["x"].tolist(), first(run["T"]).tolist()) == (["T"], labels, [2, 1, 3])


def test_several_axes_and_text_labels():
    run = fields("g_fcc_1 g_fcc_2 g_b_c_1 g_b_c_2 h_b_c h_fcc").gather("g_{phase}_{slip}").gather("h_{phase}")
    assert (run.g.dims, run.coords["phase"].tolist()) == (("element", "phase", "slip"), ["fcc", "b_c"])
    assert (first(run.g).tolist(), first(run.h).tolist()) == ([1, 2, 3, 4], [6, 5])


@pytest.mark.parametrize(
    ("names", "pattern", "options", "cls", "expected"),
    [
        ("a_y a_x", "a_{vec}", {"missing": 0}, Vec, [2, 1, 0]),
        ("a1 a2", "a{vec}", {"missing": 0}, Vec, [1, 2, 0]),
        ("a[0] a[1] a[2]", "a[{vec}]", {}, Vec, [1, 2, 3]),
        ("a_xx a_yy a_zz a_XY a_max", "a_{sr2}", {"missing": 0}, SR2, [1, 2, 3, 0, 0, 4]),
        ("a11 a22 a12", "a{sr2}", {"missing": 0, "shear": "engineering"}, SR2, [1, 2, 0, 0, 0, 1.5]),
        ("aX aY aZ aXY aYZ aXZ", "a{sr2}", {"shear": "engineering"}, SR2, [1, 2, 3, 2.5, 3, 2]),
        (
            "a1 a2 a3 a4 a5 a6",
            "a{sr2}",
            {"order": "abaqus", "shear": "engineering"},
            SR2,
            [1, 2, 3, 3, 2.5, 2],
        ),
        ("a1 a2 a3 a4 a5 a6", "a{sr2}", {"order": "vumat", "shear": "tensor"}, SR2, [1, 2, 3, 5, 6, 4]),
        ([f"a_0{n}" for n in range(1, 10)], "a_{r2}", {}, R2, range(1, 10)),
        ([f"a_{n}" for n in range(9)], "a_{r2}", {}, R2, range(1, 10)),
        ("a_01 a_20", "a_{r2}", {"missing": np.nan}, R2, [np.nan, 1, *[np.nan] * 4, 2, np.nan, np.nan]),
        ("a_x a_y a_z a_q", "a_{quaternion}", {}, Quaternion, [4, 1, 2, 3]),
        ("a_xy_xy", "a_{ssr4}", {"missing": 0, "shear": "engineering"}, SSR4, [0] * 35 + [0.25]),
    ],
)
def test_components(names, pattern, options, cls, expected):
    value = fields(names, units="mm").gather(pattern, **options).a
    assert (type(value), value.attrs) == (cls, {"units": "mm"})
    np.testing.assert_allclose(first(value), expected)


def test_mandel_components_are_stored_as_they_are():
    run = fields([f"s_{n}" for n in range(6)]).gather("s_{sr2}", order="voigt", shear="mandel")
    np.testing.assert_allclose(run.s.data[0], [1, 2, 3, 4, 5, 6])


def test_a_type_and_an_axis_keep_gradients_and_dtype():
    run = fields([f"F_{c}_{p}" for p in (1, 2) for c in range(1, 10)]).to(torch.float32)
    leaf = run.F_2_2.data.requires_grad_()
    gathered = run.gather("F_{r2}_{qp}").F
    assert (gathered.dims, gathered.dtype) == (("element", "qp", "r2_i", "r2_j"), torch.float32)
    gathered.sel(qp=2).component("xy").data.sum().backward()
    assert leaf.grad.tolist() == [1, 1]


def test_numbered_strains_are_refused_until_their_shear_is_stated():
    with pytest.raises(ValueError, match="shear='engineering'"):
        fields("E11 E12").gather("E{sr2}", missing=0)
    assert list(fields("S11 S12").gather("S{sr2}", missing=0)) == ["S"]


@pytest.mark.parametrize(
    ("names", "pattern", "options", "message"),
    [
        ("u_x u_y", "u_{vec}", {}, "lacks z. If they are zero, give missing=0"),
        ("u_x_1 u_y_1 u_z_1 u_x_2", "u_{vec}_{qp}", {}, "lacks y z at qp=2"),
        ("g_1_1 g_1_2 g_2_1", "g_{a}_{b}", {}, "with a=2, b=2"),
        ("u u_1 u_2", "u_{n}", {}, "clash with the field 'u'"),
        ("slip_1 slip_2", "slip_{slip}", {}, "clash with the axis or coordinate 'slip'"),
        ("x y z", "{vec}", {}, "Give name="),
        ("u_1 u_01", "u_{n}", {}, "'u_1' and 'u_01' would be the same entry"),
        ("s_xy s_yx", "s_{sr2}", {"missing": 0}, "same entry. Use {r2}"),
        ("F_1 F_2 F_3 F_4", "F_{r2}", {"missing": 0}, "1 2 3 4 are not those of R2"),
        ("u_1 u_2 u_3 u_4", "u_{vec}", {}, "not those of Vec"),
        ("q1 q2 q3 q4", "q{quaternion}", {}, "not those of Quaternion"),
        ("s1 s2 s3 s4 s5 s6", "s{sr2}", {}, "different orders. Give order="),
        ("s1 s2 s3 s4 s5 s6", "s{sr2}", {"order": "voigt"}, "order= needs shear="),
        ("T_1 T_1.0", "T_{x}", {}, "same entry"),
        ("u_1 u_2", "u_{element}", {}, "has an axis 'element' already"),
        ("rho_1", "rh_{n}", {}, "no field matches.*'rho_1'"),
        ("rho_1", "rho_*", {}, "needs braces"),
        ("rho_12", "rho_{a}{b}", {}, "cannot be told apart"),
        ("u_x", "u_{vec}", {"shear": "engineering"}, "shear= needs"),
        ("u_xx", "u_{sr2}", {"shear": "voigt"}, "shear"),
    ],
)
def test_what_is_refused(names, pattern, options, message):
    with pytest.raises(ValueError, match=f"gather: .*{message}"):
        fields(names).gather(pattern, **options)


def test_unlike_fields_are_refused():
    with pytest.raises(AxisError, match=r"'u_1' is a Scalar\[element=2\], but 'u_2' is a Scalar\[node=1\]"):
        (fields("u_1") | {"u_2": Scalar([1], dims="node")}).gather("u_{n}")
    with pytest.raises(ValueError, match="'s' cannot be converted to 'mm'"):
        (fields("u_x", units="mm") | fields("u_y", units="s")).gather("u_{vec}", missing=0)


def test_the_repr_suggests_a_pattern_that_works():
    run = fields(["euler1", "euler2", "euler3", *[f"<b>2_rho_{n}" for n in range(12)]])
    assert "12 names differ by numbers alone. Join them with .gather('<b>2_rho_{i}')" in repr(run)
    assert "&lt;b&gt;2_rho_{i}" in run._repr_html_()
    assert "gather" not in repr(run.gather("<b>2_rho_{i}"))


def test_checked_units_are_converted_and_stay_checked():
    run = (fields("e_xx r_1", units="m") | fields("e_xy r_2", units="mm")).quantify()
    run = run.gather("e_{sr2}", missing=0, shear="engineering").gather("r_{slip}")
    np.testing.assert_allclose(first(run.e.to_units("mm")), [1000, 0, 0, 0, 0, 0.5])
    np.testing.assert_allclose(first((2 * run.r).to_units("mm")), [4000, 4])
