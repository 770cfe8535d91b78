"""The exact words of the errors that users meet most."""

import pickle

import numpy as np
import pytest
import torch

from neml2 import SR2, AxisError, Scalar, Tensor


def scalar(**sizes):
    return Scalar(torch.zeros(*sizes.values()), dims=tuple(sizes))


def timed(labels):
    return Scalar([0, 0], dims="time", coords={"time": labels})


CASES = {
    "base shape": (
        lambda: SR2(torch.zeros(3, 3)),
        "SR2: the data has shape (3, 3), which does not end in the base shape (6,) of 'sr2'. "
        "Put the components last, or use another type.",
    ),
    "repeated name": (
        lambda: Scalar(torch.zeros(2, 2), dims=("i", "i")),
        "Scalar: the name 'i' is on two axes. Names are unique in a value: give one of them another, such as 'i_in'.",
    ),
    "reserved name": (
        lambda: Scalar(torch.zeros(6), dims="sr2"),
        "Scalar: the name 'sr2' is reserved for the components of a type. Choose another name; "
        "the type names its own base axes.",
    ),
    "placeholder name": (
        lambda: scalar(batch_0=2),
        "Scalar: the name 'batch_0' is reserved for unnamed axes in files. Choose another name, or None.",
    ),
    "reserved size": (
        lambda: Tensor([1, 2], dims="vec_in"),
        "Tensor: base axis 'vec_in' has size 2, but that name is reserved for the 3 components x y z. "
        "Choose another name.",
    ),
    "count of names": (
        lambda: SR2.zeros(4, 8).named("time"),
        "named: dims has 1 name ('time',) for 2 axes before the base. Give one name per axis; "
        "None leaves an axis unnamed.\n  operand: SR2[4, 8 | sr2=6]",
    ),
    "label length": (
        lambda: timed([0, 1, 2]),
        "Scalar: axis 'time' has size 2 but 3 labels. Give one label for each entry.",
    ),
    "unknown axis": (
        lambda: scalar(time=2, grain=3).retag(grains="sub"),
        "retag: there is no axis 'grains'. The axes are 'time', 'grain'. Did you mean 'grain'?\n"
        "  operand: Scalar[time=2, grain=3]",
    ),
    "unequal sizes": (
        lambda: SR2.zeros(41, 8, 12).named("time", "grain", "slip").retag(slip="sub") * scalar(grain=1),
        "multiply: axis 'grain' has size 8 in operand 1 and size 1 in operand 2. A named axis never stretches: "
        "select the same entries in both (sel, isel or neml2.align), or rename one if they are different axes.\n"
        "  operand 1: SR2[time=41, grain=8 | slip=12 | sr2=6]\n  operand 2: Scalar[grain=1]",
    ),
    "unnamed sizes": (
        lambda: Scalar.zeros(2) + Scalar.zeros(3),
        "add: an unnamed batch axis has size 2 in operand 1 and size 3 in operand 2. Unnamed axes align by "
        "position from the right: if these are different axes, name them with .named(...).\n"
        "  operand 1: Scalar[2]\n  operand 2: Scalar[3]",
    ),
    "named against unnamed": (
        lambda: scalar(grain=3) + Scalar.zeros(3),
        "add: an unnamed batch axis of size 3 in operand 2 faces axis 'grain' of operand 1. Name it with "
        ".named(...) to say whether they are the same axis.\n  operand 1: Scalar[grain=3]\n  operand 2: Scalar[3]",
    ),
    "two names at one position": (
        lambda: Scalar.zeros(3, 3).named(None, "i") + scalar(j=3),
        "add: batch axes 'i' and 'j' face each other, because a region with an unnamed axis aligns by position. "
        "Name every axis with .named(...), or rename one of them.\n"
        "  operand 1: Scalar[3, i=3]\n  operand 2: Scalar[j=3]",
    ),
    "one name twice in the result": (
        lambda: Scalar.zeros(3, 1).named("i", None) + scalar(i=3),
        "add: the result would have two batch axes named 'i', because a region with an unnamed axis aligns by "
        "position. Name every axis with .named(...), or rename one of them.\n"
        "  operand 1: Scalar[i=3, 1]\n  operand 2: Scalar[i=3]",
    ),
    "unequal labels": (
        lambda: timed([0, 0.3]) - timed([0, 0.1 + 0.2]),
        "subtract: labels of axis 'time' differ, first at position 1: 0.3 in operand 1 and 0.30000000000000004 "
        "in operand 2. Nothing is joined silently: use neml2.align(a, b, join=...), or assign_coords if they are "
        "meant to be the same.\n  operand 1: Scalar[time=2]\n  operand 2: Scalar[time=2]",
    ),
    "unequal label units": (
        lambda: timed(([0, 1], {"units": "s"})) + timed(([0, 1], {"units": "h"})),
        "add: labels of axis 'time' are in 's' in operand 1 and in 'h' in operand 2. Bring them to one unit with "
        "to_units.\n  operand 1: Scalar[time=2]\n  operand 2: Scalar[time=2]",
    ),
    "two roles": (
        lambda: scalar(slip=12) * scalar(slip=12).retag(slip="sub"),
        "multiply: axis 'slip' has role 'batch' in operand 1 and role 'sub' in operand 2. Give it one role with "
        ".retag(slip='sub'), or rename one of the two.\n  operand 1: Scalar[slip=12]\n  operand 2: Scalar[| slip=12]",
    ),
    "bare array": (
        lambda: np.ones(3) * scalar(grain=3),
        "multiply: a bare ndarray of shape (3,) cannot be an operand, since its axes have no names or roles. "
        "Wrap it first, as in Scalar(array, dims=(...)).\n  operand: Scalar[grain=3]",
    ),
}


@pytest.mark.parametrize(("mistake", "message"), CASES.values(), ids=CASES)
def test_message(mistake, message):
    with pytest.raises(AxisError) as caught:
        mistake()
    assert str(caught.value) == message
    assert str(pickle.loads(pickle.dumps(caught.value))) == message
