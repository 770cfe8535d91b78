"""`check_axes`: choosing the sizes, explaining why a function fails with them, and checking its results."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from ..._core import argonne_remedy
from ...axes import INPUT_SUFFIX, AxisError, base_axis
from . import _rules
from ._axes import Axis, lead_axes, lead_names, show
from ._report import AxisReport, Remark
from ._trials import Sizes, Trial, Trials, axes_of
from ._watcher import Call, tensors_in, user_place

Expected = str | Sequence["Expected"] | Mapping[Any, "Expected"] | None


def check_axes(
    f: Callable[..., Any], /, *values: Any, expect: Expected = None, argonne: bool = False, **keywords: Any
) -> AxisReport:
    """Find the axis mistakes in a function or module of plain tensors, from named examples of its arguments.

    `f` is called several times, with a different size for each named axis, and each torch operation is
    watched. The report lists a problem where different axes are paired, where a reshape mixes them, and where
    a result has an axis twice. The examples are stretched to larger sizes, so keep them small.

    Args:
        f: the function or `torch.nn.Module`.
        values: its arguments. `f` gets a copy of each value's `.data`, even inside a container or dataclass.
        expect: the axes of the result, such as "time sr2". `_` stands for any one axis, and `...` for any
            number of them. For several results, give a tuple or a dict.
        argonne: whether to give `f` values of Argonne's NEML2 instead of plain tensors.
        keywords: its keyword arguments.

    Returns:
        A report, which is true if there is no problem and nothing is unchecked.

    Examples:
        >>> from neml2.debug import check_axes
        >>> from neml2.types import SR2, Scalar
        >>> stress, weight = SR2.ones(5, 6).named("time", "grain"), Scalar.ones(6).named("grain")
        >>> report = check_axes(lambda stress, weight: (stress * weight).sum(1), stress, weight)
        >>> report.problems[0].message
        'mul([time grain sr2], [grain]) pairs sr2 with grain'
        >>> assert check_axes(lambda stress, weight: weight @ stress, stress, weight, expect="time sr2")
    """
    trials = Trials(f, (values, keywords), argonne, _repeated_names(expect))
    if not trials.axes:
        remedy = argonne_remedy(values) and f"{argonne_remedy(values)} Then pass argonne=True."
        raise AxisError(
            f"check_axes needs an example with a named axis, such as SR2(data, dims='grain').{remedy}"
        )
    given = trials.run({})
    sizes = trials.distinct_sizes(list(trials.axes), given.watcher.sizes)
    report = _Inquiry(trials, given, sizes).report(expect)
    # A loop over the wrong axis fails only if that axis is longer, so try equal axes in the other order too.
    swapped = trials.distinct_sizes(list(trials.axes)[::-1], given.watcher.sizes)
    if report.problems or swapped == sizes:
        return report
    second = _Inquiry(trials, given, swapped).report(expect)
    return second if second.problems or (report and not second) else report


class _Inquiry:
    """Runs a function with distinct sizes, except for the axes that it needs at the examples' sizes."""

    def __init__(self, trials: Trials, given: Trial, sizes: Sizes) -> None:
        self.trials, self.given, self.sizes = trials, given, sizes
        self.fixed: dict[str, Call] = {}

    def report(self, expect: Expected) -> AxisReport:
        trial = self.trials.run(self.sizes)
        while trial.error and not trial.watcher.problems:
            if problem := self._explain(trial):
                trial.watcher.problems[problem[:3]] = problem
            else:
                trial = self.trials.run(self.sizes, trial)
        problems = list(trial.watcher.problems.values())
        lines = {at: ", ".join(dict.fromkeys(map(show, axes))) for at, axes in trial.watcher.lines.items()}
        if trial.error:
            lines[trial.failure().place] = "raises"
        else:
            for tensor in tensors_in([trial.result]):
                trial.watcher.known(tensor, is_result=True)
            sizes = {name: self.sizes.get(name, axis.size) for name, axis in self.trials.axes.items()}
            problems += _unexpected(trial, trial.result, expect, sizes)
        unchecked = [*self._unvaried(), *trial.watcher.unchecked.values(), *self._unseen(trial)]
        listing = [Remark(*place, axes) for place, axes in lines.items()]
        return AxisReport(tuple(problems), tuple(unchecked), tuple(listing))

    def _explain(self, failed: Trial) -> Remark | None:
        """The mistake that made a run raise. If the function only needs some sizes, restore those instead."""
        call = failed.failure()
        if not (self.sizes and self.given.gets_past(failed)):
            if names := self._paired(combinations(self.sizes, 2), failed):
                return call.remark(_rules.pairs(*names))
            last = self.given if self.given.error else failed
            assert last.error is not None
            last.error.add_note(last.failure().remark("fails at the sizes of the examples").message)
            raise last.error
        needed = self._fewest_to_fix(failed)
        first, in_call = needed[0], [name for name in self.sizes if name in lead_names(*call.operands)]
        groups = [needed] if len(needed) > 1 else [(first, name) for name in in_call if name != first]
        if names := self._paired(groups, failed):
            return call.remark(_rules.pairs(*names))
        if len(needed) == 1 and (other := _rules.other_of_size(self.trials.axes[first], call.operands)):
            return call.remark(_rules.pairs(other, first))
        self.sizes = self._without(needed)
        self.fixed |= dict.fromkeys(needed, call)
        return None

    def _fewest_to_fix(self, failed: Trial) -> Sequence[str]:
        """The fewest axes whose own sizes let a run get further. Sub axes are preferred."""
        sub = {name for name, axis in self.trials.axes.items() if axis.role == "sub"}
        for count in range(1, len(self.sizes)):
            runs = {names: self.trials.run(self._without(names)) for names in combinations(self.sizes, count)}
            passed = [
                (len(set(names) - sub), len(run.watcher.problems), names)
                for names, run in runs.items()
                if run.gets_past(failed)
            ]
            if passed:
                return min(passed)[-1]
        return list(self.sizes)

    def _paired(self, groups: Iterable[Sequence[str]], failed: Trial) -> Sequence[str]:
        """The first group of axes that lets a run get further if they share a size."""
        for names in groups:
            shared = dict.fromkeys(names, max([self.sizes[name] for name in names]))
            if self.trials.run({**self.sizes, **shared}).gets_past(failed):
                return names
        return ()

    def _without(self, names: Sequence[str]) -> Sizes:
        return {name: size for name, size in self.sizes.items() if name not in names}

    def _unvaried(self) -> Iterator[Remark]:
        """Remarks on the axes that kept their size. A sub axis may, unless another axis has that size."""
        axes = {axis for value in self.trials.examples for axis in axes_of(value, {}) if axis.name}
        for name, call in self.fixed.items():
            size, role = self.trials.axes[name].size, self.trials.axes[name].role
            twins = sorted({str(a) for a in axes if a.size == size and a.name not in (name, *self.sizes)})
            if twins or role != "sub":
                fixes = f"fixes the size of {name} at {size}"
                doubt = f", so it cannot be told from {' or '.join(twins)}"
                remedy = ". Pass each tensor that has this axis as a named example, or make it a sub axis"
                yield call.remark(fixes + (doubt if twins else remedy))
        for value in self.trials.examples:
            if None in value._layout.batch:
                yield Remark(*user_place(), f"{value._describe()} has a batch axis without a name")

    def _unseen(self, trial: Trial) -> Iterator[Remark]:
        """Remarks on the lines that did not run, or ran only with the sizes of the examples."""
        if trial.error:
            yield Remark(*trial.failure().place, "the run stopped here, so what follows did not run")
            return
        now, before = [{call.place for call in run.watcher.failures.values()} for run in (trial, self.given)]
        for place in self.given.watcher.lines:
            if place in now - before or place not in trial.watcher.lines:
                yield Remark(*place, "this line runs on the examples, but not with distinct sizes")


def _repeated_names(expect: Expected) -> list[str]:
    """The axes that `expect` lists twice for one result."""
    if isinstance(expect, str):
        names = [word.removeprefix("~") for word in _words(expect)]
        return [name for name in names if names.count(name) > 1]
    parts = expect.values() if isinstance(expect, Mapping) else expect or ()
    return [name for part in parts for name in _repeated_names(part)]


def _unexpected(trial: Trial, result: Any, expect: Expected, sizes: Mapping[str, int]) -> Iterator[Remark]:
    """A remark for each result with unexpected axes, on the line that removed one or last changed them."""
    is_several = isinstance(result, list | tuple | Mapping)
    if isinstance(expect, str) and not is_several and (tensors := tensors_in([result])):
        axes, _, shaped_at, lost = trial.watcher.known(tensors[0])
        words = _words(expect)
        if "..." in words:
            words[words.index("...") : words.index("...") + 1] = "_" * (len(axes) - len(words) + 1)
        fits = [_matches(axis, word, sizes) for axis, word in zip(axes, words, strict=False)]
        if len(words) != len(axes) or not all(fits):
            place = next((lost[word] for word in words if word in lost), shaped_at)
            yield Remark(*place, f"the result is {show(axes)}, but [{expect}] was expected")
    elif isinstance(expect, Mapping) and isinstance(result, Mapping) and expect.keys() <= result.keys():
        for key in expect:
            yield from _unexpected(trial, result[key], expect[key], sizes)
    elif isinstance(expect, list | tuple) and isinstance(result, list | tuple) and len(expect) == len(result):
        for part, expected in zip(result, expect, strict=True):
            yield from _unexpected(trial, part, expected, sizes)
    elif expect is not None:
        raise TypeError(
            f"check_axes: expect={expect!r} does not fit the result, of type {type(result).__name__}. Give "
            "a string for a tensor, a tuple as long for a tuple, and a dict with its keys for a dict."
        )


def _words(pattern: str) -> list[str]:
    return [word.removesuffix(INPUT_SUFFIX) for word in shlex.split(re.sub("[,|]", " ", pattern))]


def _matches(axis: Axis, word: str, sizes: Mapping[str, int]) -> bool:
    """Whether an axis matches a word of `expect`. One that has lost its name is judged by its size."""
    if word in ("_", str(axis).removesuffix(INPUT_SUFFIX)):
        return True
    if word.startswith("~"):
        return axis == Axis(axis.size) and word[1:] in sizes
    components = base_axis(word)
    size = int(word) if word.isdecimal() else components.size if components else sizes.get(word)
    is_another = any([lead.is_whole for lead in lead_axes((axis,))]) or (word in sizes and axis.role)
    return axis.size == size and not is_another
