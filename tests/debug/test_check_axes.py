import pytest

from neml2.debug import check_axes
from tests.debug.plain_models import MISTAKES, RIGHT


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
