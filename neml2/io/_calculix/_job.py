"""Finds a result's mesh in the .frd and the deck of its job, and checks that the files agree."""

import contextlib
import mmap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...axes import warn
from .._errors import FileFormatError, explained
from .._files import Stamp
from ._dat import Keys
from ._deck import deck_model, local_suffixes, read_cards
from ._frd import Frd
from ._model import SOLIDS, Model
from ._records import Array, find


@contextlib.contextmanager
def memory_mapped(path: Path) -> Iterator[tuple[Path, mmap.mmap, Stamp]]:
    with (
        explained(f"{path} is damaged, truncated or still being written"),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        yield path.absolute(), data, Stamp.of(file.fileno())


@contextlib.contextmanager
def _ignored_on_mismatch(path: Path, other: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, ArithmeticError, OSError) as error:
        cause = error.__cause__ if isinstance(error, FileFormatError) and error.__cause__ else error
        warn(f"{path} is read without {other.name}, which does not match it: {cause}.")


def model_of_frd(path: Path, model: Model) -> tuple[Model, dict[str, str]]:
    """The .frd's model, completed by the deck if possible, and the result of `local_suffixes`."""
    suffixes: dict[str, str] = {}
    if (deck := path.with_suffix(".inp")).is_file():
        with _ignored_on_mismatch(path, deck):
            suffixes = local_suffixes(cards := read_cards(deck))
            return _merged(model, deck_model(cards), []) or model, suffixes
    return _without_deck(path, model), suffixes


def model_of_dat(path: Path, printed: Keys) -> Model | None:
    """The deck's own mesh is used if there is no .frd, or if that has shells or beams expanded to solids."""
    frd, deck, model = path.with_suffix(".frd"), path.with_suffix(".inp"), None
    if frd.is_file() and frd.stat().st_size:
        with _ignored_on_mismatch(path, frd), memory_mapped(frd) as opened:
            model = Frd(*opened).model
            if b"9999" not in opened[1][-8:]:
                warn(f"the job of {path} failed or is still running, since {frd.name} has no end mark.")
    if deck.is_file():
        with _ignored_on_mismatch(path, deck):
            own = deck_model(read_cards(deck))
            own = (model and _merged(model, own, printed["node"])) or own
            _check_printed(own, printed)
            if model is None and deck.stat().st_mtime > path.stat().st_mtime + 2:
                raise ValueError(
                    f"{deck.name} is newer than the result, and there is no .frd to compare it with. If it "
                    f"is the deck that was solved, run: touch {path.name}"
                )
            return own
    if model is not None:
        with _ignored_on_mismatch(path, frd):
            counts, spellings = _check_printed(model, printed), model.spellings
            for size, kind in SOLIDS.items():
                # An element with no printed points is assumed to be like the others of its type.
                is_alike = model.types == kind.type
                is_only = set(np.unique(counts[is_alike]).tolist()) - {0} == {kind.points}
                spellings = np.where(is_alike & (is_only | (counts == kind.points)), f"C3D{size}", spellings)
            return _without_deck(path, model._replace(spellings=spellings))
    return None


def _without_deck(path: Path, model: Model) -> Model:
    if model.is_plane():
        warn(
            f"only the deck {path.stem}.inp can tell whether {path} is plane or axisymmetric. Integrals will "
            "raise until you put the deck beside it, or say which it is with mesh.axisymmetric."
        )
    return model


def _merged(frd: Model, deck: Model, printed: list[Array]) -> Model | None:
    """The .frd's elements, with the deck's sets, type names, exact positions and any other printed nodes.

    Returns None if CalculiX expanded elements to solids, since the two meshes then differ.
    """
    at, nodes = find(deck.element_ids, frd.element_ids), find(deck.node_ids, frd.node_ids)
    _require(at >= 0, "element", frd.element_ids, "is not in it")
    is_known = ~deck.are("D?C") | np.isin(deck.element_ids, frd.element_ids)
    _require(is_known, "element", deck.element_ids, "is new")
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


def _check_printed(model: Model, printed: Keys) -> Array:
    """Raise unless the rows of a .dat fit the model. Returns each element's number of printed points."""
    counts, expected = np.zeros(len(model.element_ids), int), model.points().prod(1)
    for place, ids in [("node", model.node_ids), ("element", model.element_ids), ("qp", model.element_ids)]:
        for keys in printed[place]:
            at = find(ids, keys[:, 0])
            _require(at >= 0, place.replace("qp", "element"), keys[:, 0], "is not in it")
            if place == "qp":
                np.maximum.at(counts, at, keys[:, 1])
    agrees = (counts == expected) | (counts * expected == 0)
    _require(agrees, "element", model.element_ids, "has other points")
    return counts


def _require(is_fine: Array, what: str, ids: Array, fault: str) -> None:
    if not is_fine.all():
        raise ValueError(f"{what} {ids[np.argmin(is_fine)]} {fault}")
