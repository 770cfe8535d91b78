"""`torch.load` with its default, which unpickles only what it has been told to trust."""

import io
import pickle

import numpy as np
import pytest
import torch

import neml2
from neml2 import Scalar
from neml2.testing import assert_identical
from tests.release import samples


def reloaded(thing):
    torch.save(thing, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def test_every_type():
    values = samples.values()
    for name, value in reloaded(values).items():
        assert_identical(value, values[name])


@pytest.mark.parametrize(
    "labels",
    [
        np.array([0.1, np.nan], ">f4"),
        np.array([True, False]),
        np.array(["2024-01-01", "NaT"], "datetime64[s]"),
        np.array(["α", ""]),
        np.array([b"a", b"\xff"]),
        np.array(["a", 1.5], object),
        np.array([], int),
    ],
    ids=lambda labels: labels.dtype.str,
)
def test_every_kind_of_labels(labels):
    value = Scalar.zeros(len(labels)).named("x").assign_coords(x=labels, twin=("x", labels))
    for entries in reloaded(value).coords.values():
        np.testing.assert_array_equal(entries, labels, strict=True)


def test_fields_with_numpy_attrs_and_a_mesh():
    mesh = neml2.Mesh([[0, 0], [2, 0], [0, 1]], {"tri3": [[0, 1, 2]]}, node_sets={"left": [0, 2]})
    attrs = {"scale": np.float32(0.5), "word": np.str_(""), "nested": [{"range": np.eye(2)}]}
    run = reloaded(neml2.Fields({"position": mesh.position.assign_attrs(attrs)}, attrs, mesh=mesh))
    assert (type(run), run.mesh) == (neml2.Fields, mesh)
    for found in (run.attrs, run.position.attrs):
        np.testing.assert_equal(dict(found), attrs)
        assert type(found["scale"]) is np.float32


class Subclass(Scalar):
    pass


@pytest.mark.parametrize("thing", [np.ones(2), Subclass(1)])
def test_nothing_else_becomes_trusted(thing):
    with pytest.raises(pickle.UnpicklingError):
        reloaded(thing)
