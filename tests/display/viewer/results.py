"""A small result with a bit of everything, and what the viewer should show of it."""

import matplotlib as mpl
import numpy as np
import pytest
import torch

import neml2
from neml2 import Fields, Mesh
from neml2.types import SR2, Scalar, Vec, von_mises
from tests.mesh.meshes import CELL

SPAN = (0, 0), (4, 3)


def brick(cells=(4, 3, 3)):
    """Unit cubes with ids from 101, z running fastest. The lowest layer of x is a block of its own."""
    shape = np.add(cells, 1)
    points = np.array(list(np.ndindex(*shape)), float)
    rows = np.array([np.ravel_multi_index((CELL[:8] + x).astype(int).T, shape) for x in np.ndindex(*cells)])
    first = cells[1] * cells[2]
    blocks = {"soft": ("hex8", rows[:first]), "hard": ("hex8", rows[first:])}
    return Mesh(points, blocks, element_ids=101 + np.arange(len(rows))).quantify("mm")


def element_at(x, y, z):
    return 101 + 9 * int(x) + 3 * int(y) + int(z)


def result():
    mesh, random = brick(), torch.Generator().manual_seed(0)
    time = Scalar([0, 0.5, 1], dims="time", coords={"time": ([0.0, 0.25, 2.0], {"units": "s"})})
    numbers = torch.rand(3, 36, 6, generator=random, dtype=torch.float64) * 100 - 50
    numbers[1, element_at(1, 1, 1) - 101, 0] = 400  # the peak, which lies inside
    numbers[:, element_at(3, 2, 2) - 101] = torch.nan
    slip = Scalar(torch.rand(3, 36, 2, generator=random), 1, dims=("time", "element", "slip"))
    fields = {
        "rate": slip.assign_coords(slip=["basal", "prism"]),
        "stress": SR2(numbers, dims=("time", "element")).quantify("MPa"),
        "u": (time * Vec.fill(0, 0, 1) * mesh.position.component("z")).to_units("m"),
        "heat": (time * neml2.types.vdot(mesh.position, Vec.fill(1, 2, 4))).dequantify(),
        "force": (10 * time).quantify("kN"),
    }
    return Fields(fields, mesh=mesh).assign_coords(phase=("element", ["Ti"] * 9 + ["Al"] * 27))


def evaluated(code, run):
    """What the Python that the viewer shows gives."""
    return eval(code, {**vars(neml2.types), "ipf_color": neml2.crystal.ipf_color, "run": run})


def shade(number, low, high, name="viridis"):
    colour = mpl.colormaps[name]((float(number) - low) / (high - low), bytes=True)
    return pytest.approx(list(map(int, colour)), abs=4)


def check_a_tour(viewer, run):
    """Move the controls that ask for numbers, wherever those come from."""
    mises = von_mises(run.stress)
    low, high = [float(x(mises.to_numpy())) for x in (np.nanmin, np.nanmax)]
    assert viewer.frame.inner_text("#title") == "stress: von Mises [MPa]"
    assert (viewer.sliders(), viewer.range()) == ({"time": "2 s"}, pytest.approx([low, high], rel=1e-5))
    viewer.look_down(*SPAN)

    def check(point, element, time):
        expected = mises.sel(time=time, element=element).item()
        assert viewer.colour(point) == shade(expected, low, high)
        viewer.pick(np.add(point, 0.25))
        assert viewer.facts()["element"] == str(element)
        assert viewer.number() == pytest.approx(expected, rel=1e-5)
        assert evaluated(viewer.code(), run).item() == expected

    check((2.4, 0.4), element_at(2, 0, 2), 2)
    assert viewer.facts()["centroid"] == "(2.5, 0.5, 2.5) mm"
    assert viewer.colour((3.5, 2.5)) == [169, 169, 169, 255]
    viewer.slide("time", 1)
    assert (viewer.sliders(), viewer.range()) == ({"time": "0.25 s"}, pytest.approx([low, high], rel=1e-5))
    check((1.4, 1.4), element_at(1, 1, 2), 0.25)

    viewer.choose(cut="z")
    viewer.enter("cut-offset", 1.9)
    check((2.4, 1.4), element_at(2, 1, 1), 0.25)
    viewer.choose(deformed="u")  # which stretches z by half, so that the plane stays in the middle layer
    check((2.4, 2.4), element_at(2, 2, 1), 0.25)
    viewer.enter("scale", 2)
    check((2.4, 1.4), element_at(2, 1, 0), 0.25)
    viewer.choose(deformed="none", cut="none")

    viewer.click("#blocks summary")
    viewer.uncheck("label:text-is('soft') input")
    assert viewer.colour((0.5, 1.5))[3] == 0
    viewer.check("label:text-is('soft') input")
    check((0.4, 1.4), element_at(0, 1, 2), 0.25)

    viewer.slide("time", 0)
    viewer.click("#peak")
    viewer.frame.wait_for_selector("#cut-offset")
    viewer.wait()
    peak = {dim: x.item() for dim, x in mises.idxmax(..., skipna=True).items()}
    assert (viewer.facts()["element"], viewer.sliders()["time"]) == (
        str(peak["element"]),
        f"{peak['time']} s",
    )
    assert viewer.number() == pytest.approx(high, rel=1e-5)
    assert viewer.colour((1.2, 1.2)) == shade(high, low, high)
