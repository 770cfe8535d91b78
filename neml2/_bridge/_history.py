"""Stepping a model through a history, on plain tensors with the axes step, point, sub and base."""

import math
import re
from typing import Any

import torch

from .._compat import any_true
from ._evaluation import Data, Flat, evaluate, implicit_parts

_LAGGED = re.compile(r"(.+)~([1-9]\d*)")
_CLOCKS = ("t", "time", "forces/t")


def lagged_inputs(model: Any) -> dict[str, tuple[str, int]]:
    """For each input such as `x~1`, the variable `x` and the number of steps by which it lags."""
    lagged = {x[0]: (x[1], int(x[2])) for x in map(_LAGGED.fullmatch, model.input_spec) if x}
    for name, (variable, _) in lagged.items():
        if variable not in model.input_spec and variable not in model.output_spec:
            raise ValueError(
                f"the model takes {name!r} but does not give {variable!r}, so that state would be lost. "
                "List it under additional_outputs in the input file."
            )
    # Without a predictor, a solver takes a first guess of each unknown under that unknown's own name.
    unknowns = {name for part in implicit_parts(model) for name in part.output_spec}
    guesses = [name for name in model.input_spec if name in unknowns and name in model.output_spec]
    return lagged | {name: (name, 1) for name in guesses} if lagged else {}


def step_through(flat: Flat, inputs: Data, initial: Data, along: str) -> Data:
    lagged, example = lagged_inputs(flat.model), next(iter(inputs.values()))
    count, points = example.shape[:2]
    for name in {variable for variable, _ in lagged.values()} & inputs.keys():
        _check_history(name, inputs[name].detach(), along)
    start = {name: history[0] for name, history in inputs.items()} | initial
    for name, (variable, _) in lagged.items():
        start.setdefault(variable, example.new_zeros(points, *flat.model.input_spec[name].BASE_SHAPE))
    depth = max([lag for _, lag in lagged.values()])
    past = {variable: [start[variable]] * depth for variable, _ in lagged.values()}  # the latest first

    steps = [start]
    for step in range(1, count):
        now = {name: history[step] for name, history in inputs.items()}
        earlier = {name: past[variable][lag - 1] for name, (variable, lag) in lagged.items()}
        try:
            outputs, advanced = evaluate(flat, now | earlier)
        except Exception as error:
            hint = " A state that has sub axes, or is not zero at rest, must be in initial=." * (step == 1)
            error.add_note(f"The model failed on the step to position {step} of {along!r}.{hint}")
            raise
        steps.append(outputs)
        if outputs:
            for variable, values in past.items():
                shifted = zip([(now | outputs)[variable], *values], values, strict=False)
                past[variable] = [new.where(_like(advanced, new), _like(old, new)) for new, old in shifted]

    last = next((outputs for outputs in reversed(steps[1:]) if outputs), {})
    return {name: _stacked([outputs.get(name) for outputs in steps], like) for name, like in last.items()}


def _check_history(name: str, history: torch.Tensor, along: str) -> None:
    remedy = "If curves were joined by their times, use join='pad', so that each is padded at its end."
    is_missing = history.isnan()
    if any_true(is_missing[0] & ~is_missing.all(0)):
        raise ValueError(f"{name!r} is NaN at the start of a curve, so it has no first step. {remedy}")
    if name in _CLOCKS and any_true(history < history.masked_fill(is_missing, -math.inf).cummax(0).values):
        raise ValueError(f"the time {name!r} runs backwards along {along!r}. Sort the steps. {remedy}")


def _stacked(steps: list[torch.Tensor | None], like: torch.Tensor) -> torch.Tensor:
    return torch.stack([torch.full_like(like, math.nan) if x is None else _like(x, like) for x in steps])


def _like(data: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """Expand a mask of points, or an initial state, to the sub and base axes of a model's output."""
    return data[(slice(None), *[None] * (other.ndim - data.ndim))].expand_as(other)
