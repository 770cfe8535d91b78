"""`Lattice`, and Miller or Miller-Bravais indices as tuples of integers."""

import itertools
import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import torch

from .._core import DIMENSIONLESS, Device, Operation, entry_point
from .._fields import Fields, concat
from .._kernels import basics
from .._kernels.components import join
from ..types import MillerIndex, Vec

Indices = tuple[int, ...]

# A plane and a direction of each family.
_FAMILIES: dict[str, dict[str, tuple[Indices, Indices]]] = {
    "fcc": {"111": ((1, 1, 1), (1, 1, 0))},
    "bcc": {"110": ((1, 1, 0), (1, 1, 1)), "112": ((1, 1, 2), (1, 1, 1)), "123": ((1, 2, 3), (1, 1, 1))},
    "hcp": {
        "basal": ((0, 0, 0, 1), (1, 1, -2, 0)),
        "prismatic": ((1, 0, -1, 0), (1, 1, -2, 0)),
        "pyramidal_a": ((1, 0, -1, 1), (1, 1, -2, 0)),
        "pyramidal_ca": ((1, 0, -1, 1), (1, 1, -2, 3)),
        "pyramidal_ca2": ((1, 1, -2, 2), (1, 1, -2, 3)),
    },
}
_BY_PEARSON_SYMBOL = {"cF": "fcc", "cI": "bcc", "hP": "hcp"}
_USUAL = {"fcc": ["111"], "bcc": ["110"], "hcp": ["basal", "prismatic", "pyramidal_a", "pyramidal_ca"]}


@dataclass(frozen=True)
class Lattice:
    """A crystal structure, which turns Miller indices into vectors in the crystal frame.

    The axes of a cubic crystal lie along x, y and z. A hexagonal crystal has a1 along x, and c along z.

    Args:
        structure: "fcc", "bcc" or "hcp", or their Pearson symbols "cF", "cI" or "hP", as in DAMASK's files.
        c_over_a: the axial ratio. "hcp" needs it, and the others take none.

    Examples:
        >>> from neml2.crystal import Lattice
        >>> Lattice("hcp", c_over_a=1.587).slip_systems("basal").normal.coords["slip"].tolist()
        ['(0001)[2-1-10]', '(0001)[11-20]', '(0001)[1-210]']
    """

    structure: Literal["fcc", "bcc", "hcp", "cF", "cI", "hP"]
    c_over_a: float | None = None

    def __post_init__(self) -> None:
        known = (*_FAMILIES, *_BY_PEARSON_SYMBOL)
        if self.structure not in known:
            raise ValueError(f"Lattice knows no structure {self.structure!r}. Give one of {known}.")
        object.__setattr__(self, "structure", _BY_PEARSON_SYMBOL.get(self.structure, self.structure))
        if self.structure != "hcp":
            if self.c_over_a is not None:
                raise ValueError(f"Lattice: {self.structure} is cubic. Leave out c_over_a.")
        elif not (isinstance(self.c_over_a, numbers.Real) and 0 < float(self.c_over_a) < math.inf):
            raise ValueError(
                f"Lattice: hcp needs a positive number as c_over_a, not {self.c_over_a!r}. "
                "That of titanium is 1.587, and that of magnesium 1.624."
            )

    @property
    def symmetry(self) -> Literal["cubic", "hexagonal"]:
        """The `symmetry=` argument for this lattice: "cubic" or "hexagonal".

        Examples:
            >>> from neml2.crystal import Lattice
            >>> Lattice("bcc").symmetry
            'cubic'
        """
        return "hexagonal" if self.structure == "hcp" else "cubic"

    @entry_point()
    def direction(self, *indices: float | Sequence[float] | MillerIndex) -> Vec:
        """The unit vector along [uvw], or for hcp also [uvtw]. Give the numbers, or a `MillerIndex`.

        Examples:
            >>> from neml2.crystal import Lattice
            >>> Lattice("hcp", c_over_a=1.587).direction(2, -1, -1, 0).data.tolist()
            [1.0, 0.0, 0.0]
        """
        return self._vector(_direction, indices)

    @entry_point()
    def normal(self, *indices: float | Sequence[float] | MillerIndex) -> Vec:
        """The unit normal of the plane (hkl), or for hcp also (hkil). Give the numbers, or a `MillerIndex`.

        Examples:
            >>> from neml2.crystal import Lattice
            >>> Lattice("fcc").normal(0, 3, 4).data.tolist()
            [0.0, 0.6, 0.8]
        """
        return self._vector(_normal, indices)

    @entry_point()
    def family(self, *indices: int | Sequence[int]) -> Vec:
        """The unit normals of the planes {hkl}, one of each opposite pair, on a sub axis `plane`.

        For several families, give a tuple of indices for each. The result then has an axis `family` too, and
        is NaN where a plane does not belong to the family.

        Examples:
            >>> from neml2.crystal import Lattice
            >>> Lattice("fcc").family(2, 0, 0).coords["plane"].tolist()
            ['(200)', '(020)', '(002)']
            >>> Lattice("fcc").family((1, 1, 1), (2, 0, 0)).coords["family"].tolist()
            ['111', '200']
        """
        if indices and not np.isscalar(indices[0]) and indices[1:]:
            return concat([self.family(each) for each in indices], "family", join="outer")
        given: Any = indices[0] if len(indices) == 1 else indices
        if not all([index.is_integer() for index in self._three_indices("family", given)]):
            raise ValueError(f"family takes whole numbers as indices, not {given!r}.")
        h, k, *_, last = whole = tuple(map(int, given))
        planes = _equivalents((h, k, -h - k, last) if self.structure == "hcp" else whole)
        coords = {"plane": [f"({_as_text(plane)})" for plane in planes], "family": _as_text(whole)}
        normals = torch.stack([self.normal(plane)._data for plane in planes])
        return Vec(normals, 1, dims="plane", coords=coords)

    @entry_point()
    def slip_systems(
        self,
        family: str | Sequence[str] | None = None,
        *,
        dtype: torch.dtype | None = None,
        device: Device | None = None,
    ) -> Fields:
        """The unit vectors `direction` and `normal`, on a sub axis `slip` with labels such as "(111)[1-10]".

        The auxiliary coordinate `family` names the family of each system.

        Args:
            family: the name of a family, or a list of them. fcc has "111". bcc has "110", which is the
                default, "112" and "123". hcp has "basal", "prismatic", "pyramidal_a" and "pyramidal_ca",
                which together are the default, and the second-order "pyramidal_ca2".
            dtype: the dtype of the vectors. By default float64.
            device: the device of the vectors.

        Examples:
            >>> from neml2.crystal import Lattice
            >>> Lattice("bcc").slip_systems(["110", "112"]).direction.sizes
            {'slip': 24, 'vec': 3}
        """
        members = {name: _slip_pairs(*_FAMILIES[self.structure][name]) for name in self._family_names(family)}
        pairs = [pair for name in members for pair in members[name]]
        coords = {
            "slip": [slip_label(*pair) for pair in pairs],
            "family": ("slip", [name for name in members for _ in members[name]]),
        }

        def on_slip(vectors: Iterable[Vec]) -> Vec:
            data = torch.stack([vector._data for vector in vectors])
            return Vec(data, 1, dims="slip", coords=coords, dtype=dtype, device=device)

        planes, directions = zip(*pairs, strict=True)
        direction, normal = on_slip(map(self.direction, directions)), on_slip(map(self.normal, planes))
        return Fields({"direction": direction, "normal": normal})

    def _family_names(self, family: Any) -> list[str]:
        if family is None:
            return _USUAL[self.structure]
        names = list(family) if isinstance(family, list | tuple) else [family]
        known = tuple(_FAMILIES[self.structure])
        if not names or any([name not in known or names.count(name) > 1 for name in names]):
            raise ValueError(
                f"slip_systems: {self.structure} has the families {', '.join(map(repr, known))}. "
                f"Give one, or a list of different ones, not {family!r}."
            )
        return names

    def _vector(self, operation: Operation, indices: Sequence[Any]) -> Vec:
        given = indices[0] if len(indices) == 1 else indices
        if not isinstance(given, MillerIndex):
            given = MillerIndex(self._three_indices(operation.name, given))
        return cast(Vec, operation(given, c_over_a=self.c_over_a))

    def _three_indices(self, function: str, given: Any) -> list[float]:
        indices = np.asarray(given if isinstance(given, Sequence | np.ndarray) else ())
        shapes = [(3,), (4,)] if self.structure == "hcp" else [(3,)]
        if indices.shape not in shapes or indices.dtype.kind not in "iuf" or not indices.any():
            raise ValueError(
                f"{function} takes three indices, or four for hcp, which are not all zero, not {given!r}."
            )
        first, second, *third, last = map(float, indices)
        if third and abs(first + second + third[0]) > 1e-12:
            raise ValueError(
                f"{function}: of four indices the first three must add up to zero, unlike {given!r}."
            )
        shift = third[0] if third and function == "direction" else 0  # a3 is −a1 − a2
        return [first - shift, second - shift, last]


_direction = Operation("direction", DIMENSIONLESS, real=True)
_normal = Operation("normal", DIMENSIONLESS, real=True)


@_direction.formula(MillerIndex, gives=Vec)
def _along(indices: torch.Tensor, c_over_a: float | None) -> torch.Tensor:
    u, v, w = indices.unbind(-1)
    return basics.direction(indices if c_over_a is None else join(u - v / 2, v * 0.75**0.5, w * c_over_a))


@_normal.formula(MillerIndex, gives=Vec)
def _across(indices: torch.Tensor, c_over_a: float | None) -> torch.Tensor:
    h, k, last = indices.unbind(-1)
    return basics.direction(indices if c_over_a is None else join(h, (h + 2 * k) / 3**0.5, last / c_over_a))


def _slip_pairs(plane: Indices, direction: Indices) -> list[tuple[Indices, Indices]]:
    """Each plane equivalent to `plane`, paired with each equivalent of `direction` that lies in it."""
    pairs = itertools.product(_equivalents(plane), _equivalents(direction))
    return [(hkl, uvw) for hkl, uvw in pairs if sum([h * u for h, u in zip(hkl, uvw, strict=True)]) == 0]


def slip_label(plane: Indices, direction: Indices) -> str:
    return f"({_as_text(plane)})[{_as_text(direction)}]"


def _as_text(indices: Indices) -> str:
    """The indices as text, with the sign chosen so that the first one other than 0 is positive."""
    glue = " " if max(map(abs, indices)) > 9 else ""
    return glue.join(map(str, max(indices, tuple([-index for index in indices]))))


def _equivalents(indices: Indices) -> list[Indices]:
    """The equivalent indices under cubic or hexagonal symmetry. Of two opposites, only one is listed."""
    signs = list(itertools.product((1, -1), repeat=len(indices)))
    if len(indices) == 4:  # the first three add up to zero, so they change sign together
        signs = [sign for sign in signs if sign[0] == sign[1] == sign[2]]
    members = {
        tuple([s * index for s, index in zip(sign, (*order, *indices[3:]), strict=True)])
        for order in itertools.permutations(indices[:3])
        for sign in signs
    }
    return sorted([member for member in members if member > (0,) * len(indices)], reverse=True)
