"""Decks for CalculiX, running them, and files in its formats for tests that do without it."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

SAMPLE = Path(__file__).parents[3] / "examples" / "calculix"
YOUNG, POISSON = 1000.0, 0.25
MATERIAL = f"*MATERIAL, NAME=STEEL\n*ELASTIC\n{YOUNG}, {POISSON}\n*DENSITY\n1.\n"
SECTION = "*SOLID SECTION, ELSET=EALL, MATERIAL=STEEL\n"

_CUBE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1.0]])
# The corners, the edges and the corners of the faces S1, S2..., as CalculiX's manual numbers them.
SHAPES = {
    "hex": (_CUBE, "12 23 34 41 56 67 78 85 15 26 37 48", "1234 5876 1562 2673 3784 4851"),
    "wedge": (_CUBE[[0, 1, 3, 4, 5, 7]], "12 23 31 45 56 64 14 25 36", "123 456 1254 2365 3146"),
    "tet": (_CUBE[[0, 1, 3, 4]], "12 23 31 14 24 34", "123 142 243 341"),
    "quad": (_CUBE[:4], "12 23 34 41", "12 23 34 41"),
    "tri": (_CUBE[[0, 1, 3]], "12 23 31", "12 23 31"),
}


def nodes_of(shape, count):
    corners, edges, _ = SHAPES[shape]
    return np.array([*corners, *[corners[[int(a) - 1, int(b) - 1]].mean(0) for a, b in edges.split()]])[
        :count
    ]


def element(kind, position, number=1, first=1, group="EALL"):
    ids = range(first, first + len(position))
    nodes = [f"{n}, {x:.12g}, {y:.12g}, {z:.12g}" for n, (x, y, z) in zip(ids, position, strict=True)]
    row = [str(x) for x in (number, *ids)]
    rows = ",\n".join(", ".join(row[at : at + 16]) for at in range(0, len(row), 16))
    return "\n".join(["*NODE, NSET=NALL", *nodes, f"*ELEMENT, TYPE={kind}, ELSET={group}", rows, ""])


def imposed(displacement, directions=3):
    rows = [
        f"{n}, {i}, {i}, {u[i - 1]:.10e}\n"
        for n, u in enumerate(displacement, 1)
        for i in range(1, directions + 1)
    ]
    return "*BOUNDARY\n" + "".join(rows)


def step(*cards):
    return "\n".join(["*STEP", *[card.strip() for card in cards], "*END STEP", ""])


def solve(folder, deck, may_fail=False):
    """The paths of the .frd and the .dat."""
    if not shutil.which("ccx"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("CalculiX's ccx is not on the PATH")
    (folder / "job.inp").write_text(deck)
    log = subprocess.run(["ccx", "job"], cwd=folder, capture_output=True, text=True, check=False).stdout
    assert may_fail or "Job finished" in log, log
    return folder / "job.frd", folder / "job.dat"


def write_frd(path, position, cells, fields, materials=None):
    """Bricks, with nodal fields as (time, node, component)."""
    materials = np.ones(len(cells), int) if materials is None else materials

    def block(rows):
        return [f" -1{n:10}" + "".join(f"{x:12.5E}" for x in row) for n, row in enumerate(rows.tolist(), 1)]

    lines = [
        "    1C",
        f"    2C{len(position):30}{1:38}",
        *block(position),
        " -3",
        f"    3C{len(cells):30}{1:38}",
    ]
    for n, (row, material) in enumerate(zip((np.array(cells) + 1).tolist(), materials, strict=True), 1):
        lines += [f" -1{n:10}    1    0{material:5}", " -2" + "".join(f"{x:10}" for x in row)]
    lines.append(" -3")
    for at in range(max(map(len, fields.values()))):
        for name, values in fields.items():
            count, width = values[at].shape
            lines += [
                f"  100CL{101 + at:5}{at + 1:12.5E}{count:12}{0:22}{at + 1:5}{1:12}",
                f" -4  {name:8}{width:5}    1",
            ]
            lines += [f" -5  {f'{name[:3]}{i + 1}':8}    1    1    0    0" for i in range(width)]
            for row in block(values[at]):
                lines += [row[:85], *[f" -2{'':10}{row[i : i + 72]}" for i in range(85, len(row), 72)]]
            lines.append(" -3")
    path.write_text("\n".join([*lines, " 9999", ""]))
