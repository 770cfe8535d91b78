"""The mesh of a result, from the .frd and the deck of its job, where those agree with it."""

import contextlib
import mmap
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from ...axes import warn
from .._errors import FileFormatError, explained
from .._files import Stamp
from ._columns import Array, find
from ._deck import cards_of, doubtful_outputs, model_of
from ._frd import Frd
from ._model import SOLIDS, Model

_Printed = Mapping[str, list[Array]]


@contextlib.contextmanager
def mapped(path: Path) -> Iterator[tuple[Path, mmap.mmap, Stamp]]:
    with (
        explained(f"{path} is damaged, truncated or still being written"),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        yield path.absolute(), data, Stamp.of(file.fileno())


@contextlib.contextmanager
def _unless_unfit(path: Path, other: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, ArithmeticError, OSError) as error:
        cause = error.__cause__ if isinstance(error, FileFormatError) and error.__cause__ else error
        warn(
            f"{path} is read without {other.name}, and what only that tells, since it does not fit: {cause}."
        )


def model_of_frd(path: Path, model: Model) -> tuple[Model, dict[str, str]]:
    """Also the suffixes of the fields that may not be global."""
    suffixes: dict[str, str] = {}
    if (deck := path.with_suffix(".inp")).is_file():
        with _unless_unfit(path, deck):
            suffixes = doubtful_outputs(cards := cards_of(deck))
            return _joined(model, model_of(cards), []) or model, suffixes
    return _alone(path, model), suffixes


def model_of_dat(path: Path, printed: _Printed) -> Model | None:
    """The deck's own mesh serves where there is no .frd, or where that has shells or beams as solids."""
    frd, deck, model = path.with_suffix(".frd"), path.with_suffix(".inp"), None
    if frd.is_file() and frd.stat().st_size:
        with _unless_unfit(path, frd), mapped(frd) as opened:
            model = Frd(*opened).model
            if b"9999" not in opened[1][-8:]:
                warn(f"the job of {path} failed or is still running, since {frd.name} has no end.")
    if deck.is_file():
        with _unless_unfit(path, deck):
            own = model_of(cards_of(deck))
            own = _checked((model and _joined(model, own, printed["node"])) or own, printed)
            if model is None and deck.stat().st_mtime > path.stat().st_mtime + 2:
                raise ValueError(
                    f"no .frd confirms {deck.name}, which is newer. If it is the deck that was solved, touch "
                    f"{path.name}"
                )
            return own
    if model is not None:
        with _unless_unfit(path, frd):
            counts, spellings = _counts(_checked(model, printed), printed), model.spellings
            for size, kind in SOLIDS.items():
                # Those that print nothing are taken to be like the others of their shape.
                is_alike = model.types == kind.type
                is_only = set(np.unique(counts[is_alike]).tolist()) - {0} == {kind.points}
                spellings = np.where(is_alike & (is_only | (counts == kind.points)), f"C3D{size}", spellings)
            return _alone(path, model._replace(spellings=spellings))
    return None


def _alone(path: Path, model: Model) -> Model:
    if model.is_plane():
        warn(
            f"only the deck {path.stem}.inp can tell whether {path} is plane or axisymmetric. Its "
            "integrals raise until the deck is beside it, or you say which with mesh.axisymmetric."
        )
    return model


def _joined(frd: Model, deck: Model, printed: list[Array]) -> Model | None:
    """The deck's account of the .frd's mesh, and of printed nodes. None if elements became solids."""
    at, nodes = find(deck.element_ids, frd.element_ids), find(deck.node_ids, frd.node_ids)
    _require(at >= 0, "element", frd.element_ids, "is not in it")
    _require(
        ~deck.are("D?C") | np.isin(deck.element_ids, frd.element_ids), "element", deck.element_ids, "is new"
    )
    is_expanded = (deck.types[at] != frd.types) & ~deck.are("D?C3D")[at]
    if is_expanded.any() and frd.has_solids():
        return None
    width = min(frd.nodes.shape[1], deck.nodes.shape[1])
    is_same = (deck.types[at] == frd.types) & (deck.nodes[at, :width] == frd.nodes[:, :width]).all(1)
    _require(is_same, "element", frd.element_ids, "has other nodes")
    names = deck.materials[at]
    is_same = (names == "") | (frd.materials == "") | (names.astype("U58") == frd.materials)
    _require(is_same, "element", frd.element_ids, "has another material")
    is_near = np.isclose(deck.position[nodes], frd.position, 6e-6, 1e-9 * np.abs(frd.position).max()).all(1)
    _require((nodes >= 0) & is_near, "node", frd.node_ids, "lies elsewhere")
    kept = np.isin(deck.node_ids, np.concatenate([frd.node_ids, *[x[:, 0] for x in printed]]))
    own = frd.element_ids, frd.nodes, frd.types, deck.spellings[at], names
    return Model(deck.node_ids[kept], deck.position[kept], *own, *deck[-3:])


def _checked(model: Model, printed: _Printed) -> Model:
    for place, ids in [("node", model.node_ids), ("element", model.element_ids), ("qp", model.element_ids)]:
        for keys in printed[place]:
            _require(find(ids, keys[:, 0]) >= 0, place.replace("qp", "element"), keys[:, 0], "is not in it")
    counts, expected = _counts(model, printed), model.points().prod(1)
    _require(
        (counts == expected) | (counts * expected == 0), "element", model.element_ids, "has other points"
    )
    return model


def _counts(model: Model, printed: _Printed) -> Array:
    counts = np.zeros(len(model.element_ids), int)
    for keys in printed["qp"]:
        np.maximum.at(counts, find(model.element_ids, keys[:, 0]), keys[:, 1])
    return counts


def _require(is_fine: Array, what: str, ids: Array, fault: str) -> None:
    if not is_fine.all():
        raise ValueError(f"{what} {ids[np.argmin(is_fine)]} {fault}")
