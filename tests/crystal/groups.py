"""The rotations of each Laue class, from scipy's point groups."""

from scipy.spatial.transform import Rotation

GROUPS = {
    "-1": Rotation.create_group("C1"),
    "2/m": Rotation.create_group("C2", axis="Y"),
    **{
        name: Rotation.create_group(group)
        for name, group in {
            "mmm": "D2",
            "4/m": "C4",
            "4/mmm": "D4",
            "-3": "C3",
            "-3m": "D3",
            "6/m": "C6",
            "6/mmm": "D6",
            "m-3": "T",
            "m-3m": "O",
            "cubic": "O",
            "hexagonal": "D6",
        }.items()
    },
}


def disguised(rotations, symmetry, rng):
    """The same crystals, each described by an equivalent orientation at random."""
    group = GROUPS[symmetry]
    return rotations * group[rng.integers(len(group), size=len(rotations))]
