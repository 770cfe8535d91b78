"""Parses the mesh, sets and surfaces of an input deck. CalculiX ignores spaces and letter case."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from ..._mesh import ELEMENT_TYPES
from ._model import KINDS, Model
from ._records import Array, find, last_of_each

Cards = defaultdict[str, list[tuple[dict[str, str], str]]]  # by keyword: parameters and data lines
_Sets = defaultdict[str, list[Array]]

_INCLUDE = re.compile(r'\n[ \t]*\*[ \t]*INCLUDE[ \t]*,[ \t]*INPUT[ \t]*=[ \t"]*([^"\n,]*).*', re.IGNORECASE)


def read_cards(path: Path) -> Cards:
    text = re.sub(r"\n\*\*.*", "", _expanded_text([path]).replace(" ", "").replace("\t", "").upper())
    cards: Cards = defaultdict(list)
    for card in text.split("\n*")[1:]:
        line, _, lines = card.partition("\n")
        keyword, *parameters = line.split(",")
        cards[keyword].append((dict(x.partition("=")[::2] for x in parameters), lines))
    return cards


def _expanded_text(paths: list[Path]) -> str:
    """The text of `paths[-1]`, with its includes expanded. Their paths start from the job's folder."""
    if not paths[-1].is_file():
        raise ValueError(f"it includes {paths[-1]}, which is missing")
    if any(map(paths[-1].samefile, paths[:-1])):
        raise ValueError(f"{paths[-1]} includes itself")
    text = "\n" + paths[-1].read_text("utf-8-sig", "replace")
    return _INCLUDE.sub(lambda match: _expanded_text([*paths, paths[0].parent / match[1].strip()]), text)


def local_suffixes(cards: Cards) -> dict[str, str]:
    """Suffixes, by pattern, for .frd fields that may not be in global axes. The .frd does not say so."""
    nodal = [x for x, _ in cards["NODEFILE"] + cards["NODEOUTPUT"]]
    others = [x for x, _ in cards["ELFILE"] + cards["ELEMENTOUTPUT"]]
    found = {}
    if cards["TRANSFORM"] and any(x.get("GLOBAL") == "NO" for x in nodal):
        found["P?(DISP|FORC|VELO)"] = "_local"
    has_axes = any(cards[x] for x in ("ORIENTATION", "SHELLSECTION", "BEAMSECTION", "MEMBRANESECTION"))
    if has_axes and any(x.get("GLOBAL") == "NO" for x in others):
        found[".*STR|FLUX"] = "_local"
    if any("SECTIONFORCES" in x for x in others):
        found = {"STRESS": "_section"} | found
    return found


def deck_model(cards: Cards) -> Model:
    """The deck's mesh, without the elements of unsupported types, such as network elements."""
    node_sets: _Sets = defaultdict(list)
    element_sets: _Sets = defaultdict(list)
    tables, groups = [], []
    for parameters, lines in cards["NODE"]:
        tables.append(table := _nodes(lines))
        node_sets[parameters.get("NSET", "")].append(table[:, 0].astype(int))
    for parameters, lines in cards["ELEMENT"]:
        if kind := KINDS.get(spelling := parameters.get("TYPE", "")):
            rows = np.array(lines.replace(",", " ").split(), int)
            rows = rows.reshape(-1, 1 + len(ELEMENT_TYPES[kind.type].nodes))
            groups.append((rows[:, [0, 1, 3, 2]] if kind.type == "bar3" else rows, kind.type, spelling))
            element_sets[parameters.get("ELSET", "")].append(rows[:, 0])
    if not tables or not groups:
        raise ValueError("it has no mesh")
    table, width = np.concatenate(tables), max(rows.shape[1] for rows, _, _ in groups)
    rows = np.concatenate([np.pad(x, [(0, 0), (0, width - x.shape[1])]) for x, _, _ in groups])
    table, order = table[last_of_each(table[:, 0])], last_of_each(rows[:, 0])
    node_ids, ids, counts = table[:, 0].astype(int), rows[order, 0], [len(x[0]) for x in groups]
    types, spellings = (np.repeat([x[at] for x in groups], counts)[order] for at in (1, 2))

    for keyword, sets, known in [("NSET", node_sets, node_ids), ("ELSET", element_sets, ids)]:
        for parameters, lines in cards[keyword]:
            new = _generated_ids(lines, known) if "GENERATE" in parameters else _members(lines, sets)
            sets[parameters[keyword]].append(new)
    surfaces: _Sets = defaultdict(list)
    for parameters, lines in cards["SURFACE"]:
        if parameters.get("TYPE") != "NODE":
            surfaces[parameters["NAME"]] += _faces(lines, element_sets)
        elif parameters["NAME"] not in node_sets:
            node_sets[parameters["NAME"]].append(_members(lines, node_sets))
    sections = [x for key in cards if key.endswith("SECTION") for x, _ in cards[key] if "MATERIAL" in x]
    numbers = np.zeros(len(ids) + 1, int)
    for number, section in enumerate(sections, 1):
        numbers[find(ids, _members(section["ELSET"], element_sets))] = number
    materials = np.array(["", *[x["MATERIAL"] for x in sections]])[numbers[:-1]]
    named = [{k: np.concatenate(x[k]) for k in x if k and x[k]} for x in (node_sets, element_sets, surfaces)]
    return Model(node_ids, table[:, 1:], ids, rows[order, 1:], types, spellings, materials, *named)


def _nodes(lines: str) -> Array:
    """Rows of id, x, y and z. A coordinate that is left out is zero."""
    rows = lines.replace("D", "E").split()
    try:
        table = np.loadtxt(rows or ["no rows"], delimiter=",", ndmin=2)[:, :4]
    except ValueError:
        table = np.array([[x or 0 for x in f"{row},,,".split(",")[:4]] for row in rows], float).reshape(-1, 4)
    return np.pad(table, [(0, 0), (0, 4 - table.shape[1])])


def _members(lines: str, sets: _Sets) -> Array:
    """The ids in a set, which may be listed directly or by the names of earlier sets."""
    words = lines.replace(",", " ").split()
    named = [ids for word in words if not word.isdigit() for ids in sets.get(word, [])]
    return np.concatenate([np.array([word for word in words if word.isdigit()], int), *named])


def _generated_ids(lines: str, known: Array) -> Array:
    found = [known[:0]]
    for line in lines.split():
        first, last, step, *_ = *map(int, line.replace(",", " ").split()), 1
        between = known[np.searchsorted(known, first) : np.searchsorted(known, last, "right")]
        found.append(between[(between - first) % step == 0])
    return np.concatenate(found)


def _faces(lines: str, sets: _Sets) -> list[Array]:
    """Rows of element id and face number. A face without a number, such as a shell's SPOS, gets 0."""
    by_face = defaultdict(list)
    for line in lines.split():
        owner, _, face = line.rstrip(",").partition(",")
        by_face[int(face[1]) if re.fullmatch(r"S\d", face) else 0].append(owner)
    members = {face: _members(" ".join(owners), sets) for face, owners in by_face.items()}
    return [np.column_stack([ids, np.full(len(ids), face)]) for face, ids in members.items()]
