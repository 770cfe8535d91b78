"""Integer codes for text labels, described by the CF attrs `flag_values` and `flag_meanings`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._errors import LabelError

CODE_ATTRS = ("flag_values", "flag_meanings")


def code_attrs(texts: Sequence[str]) -> dict[str, Any]:
    """The attrs that number these texts from 0. If a text has a space, the meanings are a list."""
    words = " ".join(texts)
    return {
        "flag_values": np.arange(len(texts)),
        "flag_meanings": words if words.split() == list(texts) else list(texts),
    }


def meanings_in(attrs: Mapping[str, Any]) -> dict[Any, str]:
    """The text of each code. The result is empty unless the codes and the texts pair up one to one."""
    codes, texts = np.ravel(attrs.get("flag_values", [])).tolist(), attrs.get("flag_meanings", "")
    texts = texts.split() if isinstance(texts, str) else np.ravel(texts).astype(str).tolist()
    return dict(zip(codes, texts, strict=True)) if len(codes) == len(texts) == len(set(texts)) else {}


def as_texts(codes: Any, attrs: Mapping[str, Any]) -> Any:
    """Replace each code that has a meaning in `attrs` by its text."""
    if not (meanings := meanings_in(attrs)):
        return codes
    distinct, places = np.unique(codes, return_inverse=True)
    return np.array([meanings.get(code, code) for code in distinct.tolist()], object)[places, ...]


def require_same_codes(attrs: Sequence[Mapping[str, Any]]) -> None:
    given = [meanings_in(each) for each in attrs if "flag_meanings" in each]
    for other in [meanings for meanings in given if meanings != given[0]]:
        raise LabelError(
            f"the codes mean {given[0]} in one operand and {other} in another. Use neml2.align to give the "
            "axis the same labels before idxmax, or compare the texts that to_pandas returns."
        )
