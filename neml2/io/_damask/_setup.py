"""Grains and fractions of constituents, which a DAMASK result has only in its copies of the input files."""

import base64
import itertools
import zlib
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from ..._environment import import_extra
from ...axes import warn
from ._file import text, written

_FAULTS = (AttributeError, LookupError, SyntaxError, TypeError, ValueError, zlib.error)


def read_inputs(hdf: Any) -> dict[str, bytes]:
    """The input files, by their descriptions, such as "material configuration"."""
    stored = [entry for entry in hdf.get("setup", {}).values() if hasattr(entry, "dtype")]
    return {
        text(entry.attrs.get("description", "")): bytes(np.ravel(written(entry)[()])[0]) for entry in stored
    }


def grains(path: Path, inputs: dict[str, bytes], codes: NDArray[Any]) -> NDArray[np.intp] | None:
    """The material of each cell, if the file holds its grid. `codes` has the phases of each cell."""
    if not any([description.startswith("geometry") for description in inputs]):
        return None
    try:
        materials = _materials(_input(inputs, "geometry"))
        _, firsts, places = np.unique(materials, return_index=True, return_inverse=True)
        if len(materials) != len(codes) or not np.array_equal(codes[firsts][places], codes):
            raise ValueError("the grid in it has other cells or phases than its results")
    except _FAULTS as error:
        warn(f"{path} has no coordinate 'grain' ({error}).")
        return None
    return materials


def fractions(path: Path, inputs: dict[str, bytes], names: list[str], codes: NDArray[Any]) -> Any:
    """(cell, constituent), or None with a warning. `codes` has the place in `names` of each phase, or -1."""
    yaml = import_extra("yaml", f"Reading {path}", "damask")
    try:
        # With this loader all is text, so that a phase may be called `no`.
        config = yaml.load(_input(inputs, "material"), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        shape = len(config["material"]), codes.shape[1]
        shares, phases = np.zeros(shape), np.full(shape, -1)
        for row, material in enumerate(config["material"]):
            for column, constituent in enumerate(material["constituents"]):
                shares[row, column] = float(constituent.get("v", 1))
                phases[row, column] = names.index(name) if (name := constituent["phase"]) in names else -2
        if (shares == shares[0]).all():
            return np.tile(shares[0], (len(codes), 1))
        materials = _materials(_input(inputs, "geometry"))
        if not np.array_equal(phases[materials], codes):
            raise ValueError("the input files in it have other phases than its results")
        return shares[materials]
    except (yaml.YAMLError, *_FAULTS) as error:
        warn(
            f"{path} has no field 'fraction' ({error}). Constituents may have unequal shares, so weight "
            "them by the values of v in the run's material file."
        )
        return None


def _input(inputs: dict[str, bytes], kind: str) -> bytes:
    for description, contents in inputs.items():
        if description.startswith(kind):
            return contents
    raise LookupError(f"it holds no copy of the {kind} file")


def _materials(vti: bytes) -> NDArray[np.intp]:
    """That of each cell. The grid solver takes only base64 within the XML, which needs no VTK."""
    root = ElementTree.fromstring(vti)
    array = root.findall(".//CellData/DataArray[@Name='material']")[0]
    order: Any = ">" if root.get("byte_order") == "BigEndian" else "<"
    size = np.dtype(root.get("header_type", "UInt32").lower()).newbyteorder(order)
    # The header may be encoded apart from the data, and then ends in padding.
    data = b"".join(base64.b64decode(part + "==") for part in (array.text or "").replace("=", " ").split())
    if root.get("compressor"):
        header = np.frombuffer(data, size, 3 + int(np.frombuffer(data, size, 1)[0]))
        bounds = itertools.accumulate(header[3:].tolist(), initial=header.nbytes)
        data = b"".join(zlib.decompress(data[start:end]) for start, end in itertools.pairwise(bounds))
    else:
        data = data[size.itemsize :]
    return np.frombuffer(data, np.dtype(array.attrib["type"].lower()).newbyteorder(order)).astype(np.intp)
