"""What is known of the components of an array that does not name them. Their number does not tell."""

import re
from collections.abc import Collection

_ROWS = "xx xy xz yx yy yz zx zy zz"

# Each program with the array that marks its files, if the names do not; the arrays; and their orders by
# width. FEniCSx, FElupe and Akantu are not here: their orders depend on what the file does not say.
_KNOWN: list[tuple[str, str | None, str, dict[int, str]]] = [
    ("OpenGeoSys", "OGS_VERSION", r"(sigma|epsilon)(_avg)?", {4: "xx yy zz xy", 6: "vtk"}),
    ("OpenGeoSys", "OGS_VERSION", r"principal_stress_vector_[123]", {3: "x y z"}),
    ("Kratos", None, r"(CAUCHY|PK2)_STRESS_VECTOR", {6: "vtk"}),
    ("DAMASK", None, r"phase/.*/O( / .*)?", {4: "w x y z"}),
    ("DAMASK", None, r"\w+/mechanical/([FL](_[eip])?|[PS]|sigma|epsilon_.*?)(#\d+)?( / .*)?", {9: _ROWS}),
]
_NO_VECTOR = re.compile(
    r"(?i)stress|strain|stretch|tensor|voigt|princ|eig(?!h)|invariant|euler(?!ian)|rgb|colou?r|tcoord|texture"
    r"|(?<![a-z])(sig(?!n)|eps|angle)|^(s|[lpe]?e)$"
)


def known_order(name: str, width: int, names: Collection[str], dimensions: Collection[int]) -> str | None:
    """As `order=` would give it, with the tensor's own shears.

    `names` are those of all the file's arrays, and `dimensions` the widths that a vector may have here.
    """
    for _, mark, pattern, orders in _KNOWN:
        if width in orders and (mark is None or mark in names) and re.fullmatch(pattern, name):
            return orders[width]
    return " ".join("xyz"[:width]) if width in dimensions and not _NO_VECTOR.search(name) else None
