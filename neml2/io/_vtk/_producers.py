"""What is known of the components of an array that does not name them. Their number does not tell."""

import re
from typing import NamedTuple

_TENSOR = re.compile(
    r"(?!.*(?:princ|eig|vec|dir)).*(?:stress|strain|sigma|eps)|(?:s|[lpe]?e)$", re.IGNORECASE
)
_DAMASK_ORIENTATION = re.compile(r"phase/.*/O(?: / .*)?")


class Producer(NamedTuple):
    """What is known of the run."""

    is_opengeosys: bool
    is_plane: bool

    def order_of(self, name: str, width: int) -> str | None:
        """As `order=` would give it. The shears are the tensor's."""
        if self.is_opengeosys:  # in a plane it writes the components that are not zero
            if width == 6 or (width == 4 and _TENSOR.match(name)):
                return "vtk" if width == 6 else "xx yy zz xy"
            if width == 2 and self.is_plane:
                return "x y"
        if width == 4 and _DAMASK_ORIENTATION.fullmatch(name):
            return "w x y z"
        if width == 3 and not (self.is_plane and _TENSOR.match(name)):
            return "x y z"
        return "xx xy xz yx yy yz zx zy zz" if width == 9 else None
