import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_map

import neml2
from neml2.types import R2, SR2, SSR4, Scalar, Tensor, Vec


def rows(value):
    return [line.split() for line in repr(value).splitlines()]


def test_repr_shows_axes_storage_attrs_and_physical_components(stress):
    assert repr(stress) == textwrap.dedent("""\
        SR2[time=8, grain=3 | sr2=6]
          time   batch  8  0.0 0.25 0.5 ... 1.25 1.5 1.75 [s]
          grain  batch  3
          sr2    base   6  xx yy zz yz xz xy
          float64, cpu, 1.15 kB, no grad
          units:      MPa
          long_name:  stress

                sr2     xx   yy   zz   yz   xz   xy
          time  grain
          0.0   [0]      1    2    3    4    5    6
          0.0   [1]     11   12   13   14   15   16
          0.0   [2]     21   22   23   24   25   26
          ...
          1.75  [0]    701  702  703  704  705  706
          1.75  [1]    711  712  713  714  715  716
          1.75  [2]    721  722  723  724  725  726""")


def test_fourth_order_tensors_and_blocks_lose_both_weights():
    shear_row = ["xy", "0", "0", "0", "0", "0", "0.5"]
    assert rows(SSR4.identity_sym())[-1] == shear_row
    assert rows(Tensor(torch.eye(6), dims=("sr2", "sr2_in")))[-1] == shear_row


def test_a_field_of_matrices_shows_its_first_and_last_one_whole():
    shown = [row[:2] for row in rows(SSR4.zeros(9))[-13:]]
    labels = ["xx", "yy", "zz", "yz", "xz", "xy"]
    assert shown == [*[["[0]", label] for label in labels], ["..."], *[["[8]", label] for label in labels]]


def test_counts_and_booleans_are_shown_as_they_are():
    assert rows(SR2(torch.tensor([1, 2, 3, 4, 5, 123456789])))[-1][-2:] == ["5", "123456789"]
    assert rows(SR2.identity() == 1)[-1] == ["True"] * 3 + ["False"] * 3


def test_gradient_state():
    leaf = Vec(torch.ones(3, requires_grad=True))
    assert "requires grad" in repr(leaf)
    assert "grad_fn=MulBackward0" in repr(2 * leaf)


def test_cost_does_not_grow_with_the_data():
    # Anything that touched all of these 48 TB would fail.
    huge = SR2(SR2.fill(1, 2, 3, 4, 5, 6).data.expand(10**6, 10**6, 6), dims=("a", "b"))
    assert rows(huge)[-1] == ["[999999]", "[999999]", "1", "2", "3", "4", "5", "6"]
    assert "48 TB" in repr(huge)
    assert len(huge._repr_html_()) < 10_000


def test_long_attrs_and_labels_are_cut():
    attrs = {"text": "x" * 10**5, "list": list(range(10**5)), **{f"a{n}": n for n in range(500)}}
    value = Scalar([1], dims="a", coords={"a": ["y" * 10**4]}, attrs=attrs)
    assert len(repr(value)) < 1500
    assert "482 more" in repr(value)


def test_control_characters_are_spelt_out():
    text = repr(Scalar([1], dims="a", coords={"a": ["one\ntwo"]}, attrs={"note": "\x1b[2J"}))
    assert r"one\ntwo" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("labels", "shown"),
    [
        (np.array(["2024-01-01", "2024-01-02T06"], "datetime64[ns]"), "2024-01-01 2024-01-02T06:00"),
        (np.array([0.1, 0.2], np.float32), "0.1 0.2"),
        ([10**12, 10**12 + 1], "1000000000000 1000000000001"),
        (["top face", "rest"], "top face, rest"),
    ],
)
def test_kinds_of_labels(labels, shown):
    assert repr(Scalar([1, 2], dims="a", coords={"a": labels})).splitlines()[1].endswith(shown)


@pytest.mark.parametrize(
    ("value", "last"),
    [
        (Scalar(2.5), "2.5"),
        (Scalar(1 + 2j), "1+2j"),
        (Scalar([1, float("nan")], dtype=torch.bfloat16), "nan"),
        (R2.zeros(0), "grad"),
        (SR2.zeros(4, device="meta"), "grad"),
    ],
    ids=range(5),
)
def test_unusual_values(value, last):
    assert rows(value)[-1][-1] == last
    assert type(value).__name__ in value._repr_html_()


def test_fake_tensors(stress):
    real = repr(stress)
    with FakeTensorMode():
        assert repr(SR2.zeros(3)).endswith("float64, cpu, 144 B, no grad, fake")
        assert repr(stress) == real


def test_inside_transforms(stress):
    seen = []

    def look(x):
        seen.append(repr(x))
        return x.data.sum()

    torch.vmap(look)(stress)
    torch.func.grad(look)(SR2.fill(1, 2, 3, 4, 5, 6))
    assert "inside a torch transform" in seen[0]
    assert seen[1].split()[-6:] == list("123456")


def test_repr_does_not_fix_an_exported_batch_size():
    def double(x):
        repr(x)
        return 2 * x

    program = neml2.export(double, Vec.ones(4))
    assert program.module()(Vec.ones(9)).shape == (9, 3)


def test_a_leaf_that_is_no_tensor(stress):
    assert repr(tree_map(lambda data: "<leaf>", stress)) == "SR2('<leaf>', dims=('time', 'grain', 'sr2'))"
    assert "&lt;leaf&gt;" in tree_map(lambda data: "<leaf>", stress)._repr_html_()


def test_reprs_need_no_optional_package_and_plots_say_which_is_missing():
    program = """
import sys
sys.modules["matplotlib"] = None
from neml2.types import SR2
x = SR2.identity()
repr(x), x._repr_html_(), x.plot
print(sorted({"xarray", "pandas"} & set(sys.modules)))
try:
    x.plot()
except ImportError as error:
    print(error)
"""
    home = Path(neml2.__file__).parents[1]
    output = subprocess.check_output([sys.executable, "-c", program], cwd=home, text=True)
    assert output == "[]\na plot needs matplotlib. Install the extra 'plot', or run: pip install matplotlib\n"


def test_labels_that_differ_never_look_alike():
    lines = repr(Scalar([1, 2], dims="time", coords={"time": [1e9, 1e9 + 1]})).splitlines()
    assert lines[1].split()[-2:] == lines[-2].split()[-2:] == ["1000000000.0", "1000000001.0"]
