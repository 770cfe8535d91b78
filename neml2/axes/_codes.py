"""Numbers that stand for text, which CF's attrs `flag_values` and `flag_meanings` spell out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

CODE_ATTRS = ("flag_values", "flag_meanings")


def code_attrs(texts: Sequence[str]) -> dict[str, Any]:
    """The attrs of codes that count these texts from 0. They are a list where CF's words would not do."""
    words = " ".join(texts)
    return {
        "flag_values": np.arange(len(texts)),
        "flag_meanings": words if words.split() == list(texts) else list(texts),
    }


def meanings_in(attrs: Mapping[str, Any]) -> dict[Any, str]:
    """The text of each code; nothing unless each has its own."""
    codes, texts = np.ravel(attrs.get("flag_values", [])).tolist(), attrs.get("flag_meanings", "")
    texts = texts.split() if isinstance(texts, str) else np.ravel(texts).astype(str).tolist()
    return dict(zip(codes, texts, strict=True)) if len(codes) == len(texts) == len(set(texts)) else {}
