"""Reads the tensors in a `torch.save` or TorchScript archive as data. Nothing in the file is ever run."""

import io
import pickle
import pickletools
import re
import zipfile
from collections import Counter, OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import FileFormatError, explained
from .._files import require_memory

_DTYPES = {
    "DoubleStorage": "f8",
    "FloatStorage": "f4",
    "HalfStorage": "f2",
    "LongStorage": "i8",
    "IntStorage": "i4",
    "ShortStorage": "i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "?",
    "ComplexDoubleStorage": "c16",
    "ComplexFloatStorage": "c8",
    **{f"uint{8 * size}": f"u{size}" for size in (2, 4, 8)},
}


def recognises(path: Path, head: bytes) -> bool:
    """A truncated zip file has no index, so it is judged by its first bytes."""
    if not head.startswith(b"PK\x03\x04"):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return _pickle_entry(archive) is not None
    except Exception:
        return b"/data.pkl" in head[:512] or b"/data/0" in head[:512]


def read_tensors(path: Path) -> tuple[dict[str, NDArray[Any]], bool]:
    """Every tensor as a read-only array under its dotted key, and whether the file is a `state_dict`."""
    with explained(f"{path} is a truncated or damaged torch archive"), zipfile.ZipFile(path) as archive:
        nbytes = sum(max(entry.file_size, entry.compress_size) for entry in archive.infolist())
        require_memory(path, nbytes, "its tensors")
        found = list(_walk(root := _Unpickler(path, archive).load(), "", set()))
    if repeated := [key for key, count in Counter([key for key, _ in found]).items() if count > 1]:
        raise FileFormatError(f"{path} has two tensors whose keys both read {repeated[0]!r}. Rename one.")
    if found and not found[0][0]:
        raise FileFormatError(f"{path} holds a tensor without a name. Save a dict, such as {{'x': tensor}}.")
    has_layers = any(re.search(r"\.(weight|bias)(_\w\w_l\d+)?$", key) for key, _ in found)
    return dict(found), has_layers or hasattr(root, "_metadata")


class _Module:
    """Stands in for every TorchScript class: it keeps the attributes and has no code."""

    def __setstate__(self, attributes: object) -> None:
        self.attributes = attributes


class _Unpickler(pickle.Unpickler):
    """Builds dictionaries and arrays, and refuses to look up anything else."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        if (entry := _pickle_entry(archive)) is None:
            raise KeyError("it has no data.pkl")
        program = archive.read(entry)
        for step, place, _ in pickletools.genops(program):
            if step.name.endswith("PUT") and (place or 0) > len(program):  # pickle would allocate that many
                raise ValueError(f"it refers to object {place:,}, and the limit is its own length")
        super().__init__(io.BytesIO(program))
        self._path, self._archive = path, archive
        self._folder = entry.removesuffix("data.pkl")
        order = self._folder + "byteorder"
        self._order = ">" if order in archive.namelist() and archive.read(order) == b"big" else "<"
        self._storages: dict[object, NDArray[Any]] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "__torch__":
            return _Module
        if module == "torch" and name in _DTYPES:
            return self._order + _DTYPES[name]
        # Each call returns a new lambda, since a pickle can set attributes on whatever it is given.
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda *arguments: self._tensor(*arguments)
            case "torch._utils", "_rebuild_tensor_v3":  # newer dtypes: raw bytes, then the dtype
                return lambda storage, *rest: self._tensor(storage.view(rest[5]), *rest[:5], *rest[6:])
            case "torch.storage", "UntypedStorage":
                return "u1"
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
        remedy = " For our values and Fields, use torch.load." * module.startswith("neml2_named.")
        raise FileFormatError(
            f"{self._path} holds a {module + '.' + name!r}. Only plain tensors of numpy's dtypes are read, "
            f"and nothing in the file was run.{remedy}"
        )

    def persistent_load(self, pid: Any) -> NDArray[Any]:
        _, dtype, key, _device, count = pid
        if key not in self._storages:
            stored = self._archive.read(f"{self._folder}data/{key}")
            self._storages[key] = np.frombuffer(stored, dtype=dtype, count=count)
        return self._storages[key]

    def _tensor(self, storage: NDArray[Any], offset: int, shape: Any, strides: Any, *rest: Any) -> Any:
        # torch saves a negated or conjugated view as the original numbers plus a flag.
        for flag, apply in (("neg", np.negative), ("conj", np.conjugate)):
            if len(rest) > 2 and rest[2] and rest[2].get(flag):
                if (key := (storage.ctypes.data, storage.dtype, flag)) not in self._storages:
                    self._storages[key] = apply(storage)
                storage = self._storages[key]
        # Unlike `as_strided`, this constructor checks that the view stays inside its buffer.
        item = storage.itemsize
        return np.ndarray(shape, storage.dtype, storage, offset * item, [stride * item for stride in strides])


def _pickle_entry(archive: zipfile.ZipFile) -> str | None:
    return next((name for name in archive.namelist() if name.partition("/")[2] == "data.pkl"), None)


def _walk(node: object, key: str, seen: set[int]) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(node, _Module):
        node = vars(node).get("attributes")
    if isinstance(node, np.ndarray):
        yield key, node
    elif isinstance(node, list | tuple):
        yield from [(f"{key}.{at}", x) for at, x in enumerate(node) if key and isinstance(x, np.ndarray)]
    elif isinstance(node, dict) and node:
        if id(node) in seen:
            raise ValueError(f"{key!r} refers back to another entry")
        seen.add(id(node))
        for name, child in node.items():
            yield from _walk(child, f"{key}.{name}" if key else str(name), seen)
