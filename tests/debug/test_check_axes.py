import dataclasses
import inspect
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import einops
import numpy as np
import pytest
import torch

from neml2 import AxisError, Fields
from neml2.debug import check_axes
from neml2.types import R2, SR2, Scalar
from tests.debug import plain_models as models
from tests.debug.plain_models import FIELD, HISTORY, MISTAKES, RIGHT, SCHMID, STRESS, TIME, WEIGHT, example


def name_of(case):
    return case[0].__name__


@pytest.mark.filterwarnings("ignore:Using a target size")
@pytest.mark.parametrize("case", MISTAKES, ids=name_of)
def test_a_silent_mistake_is_found_on_its_line(case):
    function, values, options, message = case
    function(*[value.data.clone() for value in values])
    report = check_axes(function, *values, **options)
    assert [(p.message, p.code.endswith("# wrong")) for p in report.problems] == [(message, True)], report
    assert not report


@pytest.mark.parametrize("case", RIGHT, ids=name_of)
def test_a_right_function_is_checked_whole_and_not_flagged(case):
    function, values, expect = case
    report = check_axes(function, *values, expect=expect)
    assert (report.problems, report.unchecked) == ((), ()), report
    assert report


def messages(remarks):
    return [remark.message for remark in remarks]


def test_lists_each_line_with_the_axes_of_its_result():
    report = check_axes(models.work_by_slices_and_joins, HISTORY, TIME)
    source, first = inspect.getsourcelines(models.work_by_slices_and_joins)
    assert report.lines == tuple(
        (models.__file__, first + n, source[n].strip(), axes)
        for n, axes in [(2, "[~time grain sr2]"), (3, "[~time grain]"), (4, "[time grain]")]
    )


def test_a_join_of_unlike_axes_has_no_name():
    report = check_axes(
        lambda stress, rate: torch.cat([stress, rate, rate @ SCHMID], -1), models.STRESS_12, models.RATE
    )
    assert messages(report.lines) == ["[grain 24]"]


def test_goes_on_after_mistakes_that_do_not_raise():
    def thrice_wrong(field, weight):
        swapped = field.reshape(field.shape[::-1])
        misfit = weight[:, None] - weight
        return swapped * misfit[0]

    report = check_axes(thrice_wrong, FIELD, WEIGHT)
    assert [p.line - thrice_wrong.__code__.co_firstlineno for p in report.problems] == [1, 2, 3]
    assert messages(report.unchecked) == ["the run stopped here, so what follows did not run"]


def on_another_thread(field):
    with ThreadPoolExecutor(1) as pool:
        return 2 * pool.submit(torch.sum, field, 0).result()


def only_if_square(field):
    if field.shape[0] == field.shape[1]:
        field = field + field.T
    return field


def with_the_error_caught(field):
    try:
        return field[:] @ field
    except RuntimeError:
        return field


@pytest.mark.parametrize(
    ("function", "value", "message"),
    [
        (lambda x: x * SCHMID[0], FIELD, "mul([time grain], [6]) fixes the size of grain at 6. Pass each"),
        (lambda x: SCHMID[0] @ x, STRESS, "fixes the size of grain at 6, so it cannot be told from sr2"),
        (lambda x: x.view(-1, 3), example(Scalar, dof=9), "view([dof]) fixes the size of dof at 9"),
        (lambda x: np.asarray(x).mean(0), FIELD, "array([time grain]) takes the numbers out of torch"),
        (on_another_thread, FIELD, "[grain] was made out of sight"),
        (only_if_square, FIELD, "runs on the examples, but not with distinct sizes"),
        (with_the_error_caught, FIELD, "runs on the examples, but not with distinct sizes"),
        (lambda x: (x @ x.T).sum(1), STRESS, "gives grain twice, as [grain grain]. If that is meant"),
        (lambda x: torch.stack([*x.flatten()]).view_as(x), FIELD, "splits an axis of unknown order"),
        (
            lambda x: x.flatten() * torch.kron(x[0], x[:, 0]),
            FIELD,
            "with an axis of unknown order",
        ),
        (lambda x: x - x[0], Scalar(torch.ones(2, 2), dims=("a", None)), "batch axis without a name"),
    ],
)
def test_what_cannot_be_followed_is_neither_a_problem_nor_fine(function, value, message):
    report = check_axes(function, value)
    assert message in report.unchecked[-1].message
    assert not report.problems
    assert not report


def test_sizes_that_depend_on_each_other_are_no_problem():
    report = check_axes(lambda time, weight: time.diff() * weight, TIME, example(Scalar, interval=5))
    assert (len(report.problems), len(report.unchecked)) == (0, 2)


def test_a_mistake_is_on_the_user_s_line_and_not_a_library_s():
    def regrouped(stress):
        flat = einops.rearrange(stress, "t g i -> (g t) i")
        return einops.rearrange(flat, "(t g) i -> t g i", t=len(stress))

    (problem,) = check_axes(regrouped, HISTORY).problems
    assert problem[:2] == (__file__, regrouped.__code__.co_firstlineno + 2)


def test_sees_into_compiled_code():
    compiled = torch.compile(models.column_minus_row, backend="eager")
    assert check_axes(compiled, STRESS, WEIGHT).problems[0].code.endswith("# wrong")


def test_a_module_with_layers_of_prime_sizes_keeps_its_state():
    layers = [torch.nn.Linear(6, 7), torch.nn.BatchNorm1d(7), torch.nn.Dropout(), torch.nn.Linear(7, 11)]
    module = torch.nn.Sequential(*layers).double()
    state = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    assert check_axes(module, STRESS, expect="grain 11")
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)
    assert check_axes(lambda x, model: model(x), STRESS, module, expect="grain 11")
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)


def test_random_numbers_go_on_as_they_would_have():
    def states():
        return random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist()

    before = states()
    assert check_axes(lambda x: torch.rand_like(x) * random.random() * np.random.rand(), WEIGHT)
    assert states() == before


def test_examples_in_a_dataclass():
    @dataclasses.dataclass(frozen=True, slots=True)
    class State:
        stress: object
        weight: object

    state = State(HISTORY, WEIGHT)
    report = check_axes(lambda state, time: state.stress * state.weight, state, TIME)
    assert messages(report.problems) == ["mul([time grain sr2], [grain]) pairs sr2 with grain"]
    assert state.stress is HISTORY


def test_a_generator_is_run():
    def steps(field, time):
        for row in field:
            yield row * time

    assert messages(check_axes(steps, FIELD, TIME).problems) == ["mul([grain], [time]) pairs grain with time"]


def test_each_run_starts_from_the_same_state_of_an_object():
    class Material:
        total = None

        def step(self, increment):
            self.total = increment if self.total is None else self.total + increment
            return self.total

    material = Material()
    assert check_axes(material.step, STRESS, expect="grain sr2")
    assert material.total is None
    kept = material.step(2 * torch.ones(6, requires_grad=True))
    assert check_axes(material.step, STRESS, expect="grain sr2")
    assert material.total is kept
    material.lock = threading.Lock()
    assert check_axes(lambda x, lock: -x, STRESS, material.lock)
    with pytest.raises(TypeError, match="cannot be copied"):
        check_axes(material.step, STRESS)


def test_arguments_in_containers_and_keywords_are_copies():
    def scaled(fields, factors, *, offset):
        stress = fields["stress"].mul_(factors[0].mul_(factors[1]))
        return {"mean": fields["weight"] @ stress, "shifted": stress + offset[:, None], "count": 1}

    fields, factor, before = Fields({"stress": STRESS, "weight": WEIGHT}), torch.ones(6), STRESS.data.clone()
    expect = {"mean": "sr2", "shifted": "grain _"}
    assert check_axes(scaled, fields, [factor, 2], offset=WEIGHT, expect=expect)
    assert torch.equal(STRESS.data, before)
    assert factor.tolist() == [1] * 6


def test_stretched_examples_stay_valid():
    def strict(time, rotation, index):
        assert (time.diff() > 0).all()
        assert torch.allclose(rotation @ rotation.mT, torch.eye(3, dtype=torch.float64))
        return rotation[index], time[5]

    rotation = R2(torch.linalg.qr(models.numbers(40, 3, 3)).Q, dims="grain")
    index = Scalar(torch.tensor([39, 0]), dims="sample")
    assert check_axes(strict, TIME, rotation, index, expect=("sample r2_i r2_j", ""))


@pytest.mark.parametrize("expect", ["... sr2", "time ...", "time ... grain sr2", "time | grain sr2"])
def test_expect_takes_an_ellipsis_and_a_bar(expect):
    assert check_axes(torch.neg, HISTORY, expect=expect)


@pytest.mark.parametrize(
    "expect",
    [
        "... grain",
        "_ _ _ _ ...",
        "grain time sr2",
        "time grain",
        "time grain vec",
        "time 6 sr2",
        "time ~grain _",
    ],
)
def test_expect_refuses_other_axes(expect):
    (problem,) = check_axes(torch.neg, HISTORY, expect=expect).problems
    assert problem.message == f"the result is [time grain sr2], but [{expect}] was expected"


def test_a_function_that_raises_on_its_examples():
    stress, weight = example(SR2, time=5, grain=4), example(Scalar, grain=4)
    (problem,) = check_axes(models.swapped_subscripts, stress, weight).problems
    assert problem.message == "einsum([time grain sr2], [grain]) pairs grain with time"
    with pytest.raises(RuntimeError, match=r"matmul\(\[time grain sr2\], \[12 6\]\) fails at the sizes"):
        check_axes(lambda stress: stress @ SCHMID, stress)


@pytest.mark.parametrize(
    ("values", "expect", "error", "text"),
    [
        ([torch.ones(3)], None, AxisError, "needs an example with a named axis"),
        ([WEIGHT, example(Scalar, grain=2)], None, AxisError, "'grain' has size 6 in one example and 2"),
        ([example(Scalar, **dict.fromkeys("abcdefg", 1))], None, ValueError, "Give a smaller example"),
        ([example(Scalar, grain=0)], None, AxisError, "'grain' has no entries"),
        ([WEIGHT], "grain", TypeError, "does not fit the result, of type tuple"),
        ([WEIGHT], ["grain", "grain"], TypeError, "a tuple as long"),
    ],
)
def test_misuse(values, expect, error, text):
    with pytest.raises(error, match=text):
        check_axes(lambda *tensors: tensors, *values, expect=expect)


def test_names_stay_text():
    hostile = Scalar([1, 2], dims="<script>\x1b[2J")
    report = check_axes(lambda x: x[:, None] < x, hostile)
    assert "\x1b" not in repr(report) + report._repr_html_()
    assert "gives &lt;script&gt;" in report._repr_html_()
    assert "<script>" not in report._repr_html_()
