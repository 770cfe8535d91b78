"""Comparing a function's results with the axes that were expected of them."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...axes import INPUT_SUFFIX, base_axis
from ._axes import Axis, lead_axes, show
from ._report import Remark
from ._trials import Trial
from ._watcher import tensors_in

Expected = str | Sequence["Expected"] | Mapping[Any, "Expected"] | None


def repeated_names(expect: Expected) -> list[str]:
    """The axes that some result is meant to have twice."""
    if isinstance(expect, str):
        names = [word.removeprefix("~") for word in _words(expect)]
        return [name for name in names if names.count(name) > 1]
    parts = expect.values() if isinstance(expect, Mapping) else expect or ()
    return [name for part in parts for name in repeated_names(part)]


def unexpected(trial: Trial, result: Any, expect: Expected, sizes: Mapping[str, int]) -> Iterator[Remark]:
    """A remark for each result with other axes, on the line that took one away or last changed them."""
    is_several = isinstance(result, list | tuple | Mapping)
    if isinstance(expect, str) and not is_several and (tensors := tensors_in([result])):
        axes, _, shaped_at, lost = trial.watcher.known(tensors[0])
        words = _words(expect)
        if "..." in words:
            words[words.index("...") : words.index("...") + 1] = "_" * (len(axes) - len(words) + 1)
        if len(words) != len(axes) or not all([_is(a, w, sizes) for a, w in zip(axes, words, strict=True)]):
            place = next((lost[word] for word in words if word in lost), shaped_at)
            yield Remark(*place, f"the result is {show(axes)}, but [{expect}] was expected")
    elif isinstance(expect, Mapping) and isinstance(result, Mapping) and expect.keys() <= result.keys():
        for key in expect:
            yield from unexpected(trial, result[key], expect[key], sizes)
    elif isinstance(expect, list | tuple) and isinstance(result, list | tuple) and len(expect) == len(result):
        for part, expected in zip(result, expect, strict=True):
            yield from unexpected(trial, part, expected, sizes)
    elif expect is not None:
        raise TypeError(
            f"check_axes: expect={expect!r} does not fit the result, of type {type(result).__name__}. Give "
            "a string for a tensor, a tuple as long for a tuple, and a dict with its keys for a dict."
        )


def _words(pattern: str) -> list[str]:
    return [word.removesuffix(INPUT_SUFFIX) for word in shlex.split(re.sub("[,|]", " ", pattern))]


def _is(axis: Axis, word: str, sizes: Mapping[str, int]) -> bool:
    """An axis that has lost its name, as one that the function fixes may, is judged by its size."""
    if word in ("_", str(axis).removesuffix(INPUT_SUFFIX)):
        return True
    if word.startswith("~"):
        return axis == Axis(axis.size) and word[1:] in sizes
    components = base_axis(word)
    size = int(word) if word.isdecimal() else components.size if components else sizes.get(word)
    is_another = any([lead.is_whole for lead in lead_axes((axis,))]) or (word in sizes and axis.role)
    return axis.size == size and not is_another
