"""Builds the viewer as one HTML page, and packs the data that it receives."""

import base64
import gzip
import html
import json
import re
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

_IMPORT = re.compile(r'^import [^;]*"\./(\w+\.js)";\n', re.MULTILINE)


def asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text("utf-8")


def page(message: Any) -> str:
    """A self-contained page. Users' text is only in the packed data, so it is never parsed as HTML."""
    data = base64.b64encode(gzip.compress(pack(message), 4, mtime=0)).decode()
    parts = {"style": asset("viewer.css"), "script": "".join(_modules("main.js", {}).values()), "data": data}
    return re.sub(r"/\* (\w+) \*/", lambda mark: parts[mark[1]], asset("viewer.html"))


def framed(page: str) -> str:
    """Wrap the page in an iframe, which keeps out the notebook's styles and keyboard shortcuts."""
    style = "width: 100%; height: 600px; border: 0; display: block"
    return f'<iframe title="neml2 viewer" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    """The text of a module, after those it imports. They are joined, so top-level names must be unique."""
    for other in _IMPORT.findall(text := asset(name)):
        if other not in found:
            _modules(other, found)
    found[name] = _IMPORT.sub("", text)
    return found


def pack(message: Any) -> bytes:
    """Serialise as the JSON's length, the JSON, and the arrays that it refers to, aligned to 8 bytes."""
    buffers, size = [], 0

    def refer(array: NDArray[Any]) -> dict[str, Any]:
        nonlocal size
        dtype = np.uint8 if array.dtype == bool else array.dtype.newbyteorder("<")
        array = array.astype(dtype, "C", copy=False)
        reference = {"dtype": array.dtype.name, "offset": size, "length": array.size}
        buffers.extend([array.tobytes(), bytes(-array.nbytes % 8)])
        size += array.nbytes + -array.nbytes % 8
        return reference

    text = json.dumps(message, default=refer, allow_nan=False).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([len(text).to_bytes(8, "little"), text, *buffers])


def narrowed(numbers: NDArray[Any]) -> NDArray[Any]:
    """Convert to single precision, unless that would spoil integers, small differences or extreme values."""
    numbers = numbers.astype(float, copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        single = numbers.astype(np.float32)
        error = abs(single - numbers)
        low = np.fmin.reduce(numbers, None, initial=np.inf)
        high = np.fmax.reduce(numbers, None, initial=-np.inf)
        is_lost = (error > 1e-7 * abs(numbers)).any() or (error > 1e-6 * (high - low)).any()
        return numbers if is_lost or ((error > 0).any() and not (numbers % 1 > 0).any()) else single
