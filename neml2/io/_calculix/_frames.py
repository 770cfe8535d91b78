"""What a job wrote at each time or for each mode, and the analyses into which those frames fall."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ._columns import Array

# For each kind of frame: its axis, the name of its value, and what messages call it.
AXES = {
    "time": ("time", "time", "times"),
    "mode": ("mode", "frequency", "modes at the frequencies"),
    "buckling": ("mode", "buckling_factor", "buckling modes with the factors"),
    "harmonic": ("frequency", "frequency", "a harmonic response at the frequencies"),
    "reference": ("time", "time", "the state under a buckling load, at the time"),
}


class Record(NamedTuple):
    """A field's numbers in one frame, for some nodes or elements.

    Attributes:
        place: "node", "element", "qp", or empty for a total.
        order: that of the components of a vector or a tensor.
        read: gives the rows' keys, which are none, an id, or an id and a point; and their numbers.
    """

    name: str
    place: str
    width: int
    order: str | None
    read: Callable[[], tuple[Array, Array]]


class Frame(NamedTuple):
    kind: str
    value: float
    records: list[Record]
    mode: int = 0

    @property
    def label(self) -> float:
        return self.mode or self.value


def chosen_analysis(path: Path, frames: list[Frame], number: int | None) -> list[Frame]:
    """An analysis is a run of frames of one kind whose times, or numbers of modes, rise."""
    analyses: list[list[Frame]] = []
    for last, frame in zip([None, *frames], frames, strict=False):
        if last is None or last.kind != frame.kind or last.label >= frame.label:
            analyses.append([])
        analyses[-1].append(frame)
    usual = [x for x in analyses if x[0].kind != "reference"]
    if number is None and len(usual) < 2:
        return usual[0] if usual else []
    if isinstance(number, int) and 1 <= number <= len(analyses):
        return analyses[number - 1]
    entries = [
        f"analysis={at} for {AXES[x[0].kind][2]} {x[0].value:g}" + f" to {x[-1].value:g}" * (len(x) > 1)
        for at, x in enumerate(analyses[:10], 1)
    ]
    fault = "holds analyses that share no axis" if number is None else f"has no analysis {number!r}"
    more = f"; and so on to {len(analyses)}" * (len(analyses) > 10)
    raise ValueError(f"{path} {fault}. Give {'; '.join(entries) or 'none'}{more}.")
