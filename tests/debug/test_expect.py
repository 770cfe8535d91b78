import pytest
import torch

import neml2
from neml2 import AxisError
from neml2.types import SR2, Scalar

RATE = SR2.zeros(41, 8, 12).named("time", "grain", "slip").retag(slip="sub")


@pytest.mark.parametrize(
    "pattern",
    [
        "time grain | slip",
        "time=41, grain=8|slip=12",
        "... | slip",
        "time ... | ...",
        "... grain | _",
        "time ... grain | ... slip",
        "_=41 'grain'=8 | slip",
    ],
)
def test_matches_return_the_value(pattern):
    assert RATE.expect(pattern) is RATE


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("grain time | slip", r"the batch axes are \('time', 'grain'\). Their order differs"),
        ("... time | slip", "Their order differs"),
        ("time | slip", "write ... for the others"),
        ("time grain", r"the sub axes are \('slip',\). List them after a bar"),
        ("time grain _ | slip", "lists more"),
        ("time grain _ ... | slip", "lists more"),
        ("time grain slip", "axis 'slip' has role 'sub'. Change its role with retag"),
        ("time grains | slip", "there is no axis 'grains'. Did you mean 'grain'?"),
        ("time grain | slip sr2", "batch and sub axes only"),
        ("time grain | slip=11", "axis 'slip' has size 12, but 11 was expected"),
        ("... _=41 | slip", "axis 'grain' has size 8, but 41 was expected"),
    ],
)
def test_mismatches(pattern, message):
    with pytest.raises(AxisError, match=message) as error:
        RATE.expect(pattern)
    assert str(error.value).startswith("expect: ")
    assert str(error.value).endswith("operand: SR2[time=41, grain=8 | slip=12 | sr2=6]")


def test_sizes_as_keywords():
    assert RATE.expect("... | ...", slip=12, time=41) is RATE
    with pytest.raises(AxisError, match="axis 'time' has size 41, but 40"):
        RATE.expect("... | ...", time=40)
    with pytest.raises(AxisError, match="no axis 'cell'"):
        RATE.expect("... | ...", cell=40)


def test_any_name_can_be_written():
    value = Scalar.zeros(1, 2, 3, 4).named("slip system", "a|b=c", "σ'", "_")
    assert value.expect("""'slip system' "a|b=c"=2 σ' '_'""") is value


def test_unnamed_axes_match_no_name_and_k_axes_are_left_out():
    tangent = Scalar(torch.zeros(6, 8), k_ndim=1)
    assert tangent.expect("_=8") is tangent
    assert Scalar(1).expect("").item() == 1
    with pytest.raises(AxisError, match="Name the unnamed axes"):
        tangent.expect("grain")


@pytest.mark.parametrize(
    "pattern", ["a | b | c", "... a ...", "a=", "a=-1", "=3", "a = 3", "'a", "'a'b", "...=2"]
)
def test_malformed_patterns(pattern):
    with pytest.raises(ValueError, match=r"more than one bar|twice|cannot read|never closed"):
        RATE.expect(pattern)


def test_a_pattern_is_one_string():
    with pytest.raises(TypeError, match="one string"):
        RATE.expect(("time", "grain"))


def test_traces_without_fixing_a_batch_size():
    def double(x):
        return 2 * x.expect("... 'grain' | slip=12", slip=12)

    compiled = torch.compile(double, fullgraph=True, dynamic=True, backend="eager")
    assert compiled(RATE).dims == RATE.dims
    assert neml2.export(double, RATE).module()(RATE.isel(grain=slice(3))).shape == (41, 3, 12, 6)
