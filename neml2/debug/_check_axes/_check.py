"""`check_axes`: choosing the sizes, and finding out why a function fails with them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any

from ..._core import argonne_remedy
from ...axes import AxisError
from . import _rules
from ._axes import lead_names, show
from ._expect import Expected, repeated_names, unexpected
from ._report import AxisReport, Remark
from ._trials import Sizes, Trial, Trials, axes_of
from ._watcher import Call, tensors_in, user_place


def check_axes(
    f: Callable[..., Any], /, *values: Any, expect: Expected = None, argonne: bool = False, **keywords: Any
) -> AxisReport:
    """Find the axis mistakes in a function or module of plain tensors, from named examples of its arguments.

    `f` is called several times, with a different size for each named axis, and each torch operation is
    watched. It is a problem if different axes are paired, a reshape mixes them, or one comes out twice.

    Args:
        f: the function or `torch.nn.Module`.
        values: its arguments. For each value, also in a container or dataclass, it gets a copy of `.data`.
        expect: the axes of the result, such as "time sr2"; for several results, a tuple or dict of those.
        argonne: give `f` the values of Argonne's NEML2, and not plain tensors.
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
    trials = Trials(f, (values, keywords), argonne, repeated_names(expect))
    if not trials.axes:
        remedy = argonne_remedy(values) and f"{argonne_remedy(values)} Then pass argonne=True."
        raise AxisError(
            f"check_axes needs an example with a named axis, such as SR2(data, dims='grain').{remedy}"
        )
    given = trials.run({})
    sizes = trials.distinct_sizes(list(trials.axes), given.watcher.sizes)
    report = _Inquiry(trials, given, sizes).report(expect)
    # A loop over the wrong length fails only if that is the longer, so axes of one size swap theirs.
    swapped = trials.distinct_sizes(list(trials.axes)[::-1], given.watcher.sizes)
    if report.problems or swapped == sizes:
        return report
    second = _Inquiry(trials, given, swapped).report(expect)
    return second if second.problems or (report and not second) else report


class _Inquiry:
    """Runs a function with distinct sizes. An axis whose size the function fixes gets the example's back."""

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
            problems += unexpected(trial, trial.result, expect, sizes)
        unchecked = [*self._unvaried(), *trial.watcher.unchecked.values(), *self._unseen(trial)]
        listing = [Remark(*place, axes) for place, axes in lines.items()]
        return AxisReport(tuple(problems), tuple(unchecked), tuple(listing))

    def _explain(self, failed: Trial) -> Remark | None:
        """The mistake that made a run raise; or None, after fixing the sizes that the function needs."""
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
        """The axes that must have their own sizes for a run to get further. Sub axes are the likeliest."""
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
        """The axes that kept their size. A sub axis is meant to, and passes unless another has that size."""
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
        """The code that did not run, or did not run as it does on the examples."""
        if trial.error:
            yield Remark(*trial.failure().place, "the run stopped here, so what follows did not run")
            return
        now, before = [{call.place for call in run.watcher.failures.values()} for run in (trial, self.given)]
        for place in self.given.watcher.lines:
            if place in now - before or place not in trial.watcher.lines:
                yield Remark(*place, "this line runs on the examples, but not with distinct sizes")
