"""Stand-ins for the names that a format cannot hold, such as `state/S`."""

import functools
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Literal

NameRules = Literal["netcdf", "cf", "zarr"]

_MAX_BYTES = 200
_CF_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_NETCDF_NAME = re.compile(r"(?!_nc)(\w|[^\x00-\x7f])[^/]*(?<! )")
# A Zarr array is a folder, which any file system must be able to hold.
_ZARR_NAME = re.compile(r"(?!__|\.|zarr\.json$)[^/\\:*?\"<>|]+(?<![ .])", re.IGNORECASE)
_PATTERNS = {"netcdf": _NETCDF_NAME, "cf": _CF_NAME, "zarr": _ZARR_NAME}
_REFERENCES = "ancillary_variables", "bounds", "cell_measures", "climatology", "formula_terms", "grid_mapping"


def with_renamed_variables(attrs: Mapping[Any, Any], names: Mapping[Any, str]) -> dict[Any, Any]:
    """A copy of `attrs` in which CF's references to other variables follow a renaming."""
    renamed = dict(attrs)
    for key in _REFERENCES:
        if isinstance(text := attrs.get(key), str):
            renamed[key] = names.get(text) or re.sub(r"[^\s:]+", lambda m: names.get(m[0], m[0]), text)
    return renamed


def fits(name: str, rules: NameRules) -> bool:
    return (
        name.isprintable()
        and unicodedata.is_normalized("NFC", name)
        and len(name.encode()) <= _MAX_BYTES
        and _PATTERNS[rules].fullmatch(name) is not None
    )


class Namer:
    """Hands out the names of one file. Names that fit are kept; none differ by case alone in Zarr."""

    def __init__(self, names: Iterable[Hashable], rules: NameRules, is_fit: Callable[[str], bool]) -> None:
        self._fold = str.casefold if rules == "zarr" else str
        self._taken: set[str] = set()
        self.shared = functools.cache(self.fresh)  # the same name for the same hint
        self.stored: dict[Hashable, str] = {}
        misfits = []
        for name in dict.fromkeys(names):
            if not isinstance(name, str):
                raise TypeError(f"the name {name!r} cannot go in a file, as it is not a string. Rename it.")
            if fits(name, rules) and is_fit(name) and self._fold(name) not in self._taken:
                self._taken.add(self._fold(name))
                self.stored[name] = name
            else:
                misfits.append(name)
        self.stored |= {name: self.fresh(name) for name in misfits}

    def fresh(self, hint: str) -> str:
        """An unused name of ASCII letters, digits and underscores that resembles `hint`."""
        stem = re.sub(r"[^A-Za-z0-9_]", "_", hint)[: _MAX_BYTES // 2]
        stem = stem if stem[:1].isalpha() else "v" + stem
        name, number = stem, 1
        while self._fold(name) in self._taken:
            number += 1
            name = f"{stem}_v{number}"
        self._taken.add(self._fold(name))
        return name
