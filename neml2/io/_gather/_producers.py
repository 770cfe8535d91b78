"""What is known of the components of an array that does not name them. Their number does not tell."""

import re
from collections.abc import Collection

_ROWS = "xx xy xz yx yy yz zx zy zz"
_FELUPE = ("Logarithmic Strain", "Principal Values of Logarithmic Strain")

# Each program with the arrays that mark its files, if the names do not; the arrays; and their orders by the
# shape of one entry. The orders of FEniCSx and Akantu, and FElupe's in VTK, depend on what no file says.
_KNOWN: list[tuple[str, tuple[str, ...], str, dict[tuple[int, ...], str]]] = [
    ("OpenGeoSys", ("OGS_VERSION",), r"(sigma|epsilon)(_avg)?", {(4,): "xx yy zz xy", (6,): "vtk"}),
    ("OpenGeoSys", ("OGS_VERSION",), r"principal_stress_vector_[123]", {(3,): "x y z"}),
    ("Kratos", (), r"(CAUCHY|PK2)_STRESS_VECTOR", {(6,): "vtk"}),
    ("DAMASK", (), r"phase/.*/O( / .*)?", {(4,): "w x y z"}),
    ("DAMASK", (), r"\w+/mechanical/([FL](_[eip])?|[PS]|sigma|epsilon_.*?)(#\d+)?( / .*)?", {(9,): _ROWS}),
    ("FElupe", _FELUPE, r"Deformation Gradient", {(3, 3): _ROWS}),
]
_NO_VECTOR = re.compile(
    r"(?i)stress|strain|stretch|sigma|epsilon|tensor|voigt|princ|eig(?!h)|invariant|euler(?!ian)"
    r"|rgb|colou?r|tcoord|texture|(?<![a-z])(d?sig(?!n)|d?eps|angle)|^(s|tau|[lpe]?e)$"
)


def known_order(name: str, shape: tuple[int, ...], names: Collection[str], may_be_vector: bool) -> str | None:
    """As `order=` would give it, with the tensor's own shears. `names` are those of all the file's arrays."""
    for _, marks, pattern, orders in _KNOWN:
        if shape in orders and all(mark in names for mark in marks) and re.fullmatch(pattern, name):
            return orders[shape]
    return " ".join("xyz"[: shape[0]]) if may_be_vector and not _NO_VECTOR.search(name) else None
