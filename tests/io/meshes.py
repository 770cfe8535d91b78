"""Runs on small meshes, and what ParaView's readers see in a file."""

import numpy as np
import pytest
import torch

import neml2
from neml2.types import R2, SR2, Scalar, Vec

TIMES = [0.0, 0.5, 2.0]
ELEMENT_IDS = [30, 10, 20]
NODE_IDS = list(range(116, 100, -1))


def bar_of_cubes():
    """Three unit cubes along x, the first in one block and the others in a second."""
    position = [[x, y, z] for x in range(4) for y, z in [(0, 0), (1, 0), (1, 1), (0, 1)]]
    cubes = np.array([0, 4, 5, 1, 3, 7, 6, 2]) + 4 * np.arange(3)[:, None]
    return neml2.Mesh(
        Vec(position, dims="node", coords={"node": NODE_IDS}, attrs={"units": "mm"}),
        {"steel": ("hex8", cubes[:1]), 7: ("hex8", cubes[1:])},
        element_ids=ELEMENT_IDS,
        node_sets={"left": [0, 1, 2, 3], "right": [12, 13, 14, 15]},
    )


def random(cls, **sizes):
    return cls(torch.rand(*sizes.values(), *cls.BASE_SHAPE, dtype=torch.float64), dims=tuple(sizes))


def small_run():
    fields = {
        "stress": random(SR2, time=3, element=3).assign_attrs(units="MPa"),
        "F": random(R2, time=3, element=3),
        "u": random(Vec, time=3, node=16).assign_attrs(units="mm"),
        "load": random(Scalar, time=3),
    }
    run = neml2.Fields(fields, {"title": "three cubes"})
    run = run.assign_coords(time=(TIMES, {"units": "s"}), element=ELEMENT_IDS, node=NODE_IDS)
    return neml2.Fields(run, mesh=bar_of_cubes())


def assert_same_fields(actual, expected):
    for name, value in expected.items():
        found = actual[name]
        described = [(type(x), x.dims, x.roles, x.dtype, dict(x.attrs)) for x in (found, value)]
        assert described[0] == described[1], name
        np.testing.assert_equal(dict(found.coords), dict(value.coords))
        np.testing.assert_allclose(found.to_numpy(), value.to_numpy(), rtol=1e-15, err_msg=name)


class ParaView:
    """An Exodus file as `vtkIOSSReader` gives it, without its displacements applied."""

    def __init__(self, path):
        self.pyvista = pytest.importorskip("pyvista")
        from vtkmodules.vtkIOIOSS import vtkIOSSReader

        self.reader = vtkIOSSReader()
        self.reader.SetFileName(str(path))
        self.reader.ApplyDisplacementsOff()
        self.reader.UpdateInformation()

    @property
    def times(self):
        from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

        return list(self.reader.GetOutputInformation(0).Get(Pipeline.TIME_STEPS()) or ())

    def grids(self, time=0.0):
        """By name, each block and each set that is switched on."""
        self.reader.UpdateTimeStep(time)
        output = self.reader.GetOutputDataObject(0)
        return {
            output.GetMetaData(at).Get(output.NAME()): self.pyvista.wrap(output.GetPartition(at, 0)).copy()
            for at in range(output.GetNumberOfPartitionedDataSets())
            if output.GetNumberOfPartitions(at) and output.GetPartition(at, 0) is not None
        }


def components(value, labels):
    return np.stack([value.component(label).to_numpy() for label in labels.split()], -1)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
