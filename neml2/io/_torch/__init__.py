"""The `result.pt` of NEML2's drivers, and any other dict of tensors from `torch.save`."""

from .._format import Format, Option, by_field
from ._archive import recognises
from ._read import read


def _dims(texts: list[str]) -> list[str] | dict[str, list[str]]:
    entries = [text.rpartition("=") for text in texts]
    dims = {name or "*": axes.replace(",", " ").split() for name, _, axes in entries}
    return dims["*"] if list(dims) == ["*"] else dims


FORMAT = Format(
    "torch.save (NEML2's result.pt)",
    recognises,
    read,
    options=(
        Option("types", "NAME=TYPE", "such as output.z=SR2; may be repeated", by_field),
        Option("dims", "[NAME=]AXES", "the axes after step, such as point,grain; may be repeated", _dims),
    ),
    plain_shears="none",  # NEML2 holds Mandel stresses
)
