import datetime
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy import nan

import neml2
from neml2.cli import main
from neml2.io import FileFormatError
from tests.io.declared.capped import ABSURD, assert_each_reads_or_is_refused

openpyxl = pytest.importorskip("openpyxl")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def write(tmp_path):
    """Writes rows to the first sheet. `xml` is a replacement, for what only other programs store."""

    def write(rows, formats=(), merged=(), xml=None, **sheets):
        book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
        for page, some in [(book.active, rows), *[(book.create_sheet(x), y) for x, y in sheets.items()]]:
            for row in some:
                page.append(row)
        for place, form in dict(formats).items():
            book.active[place].number_format = form
        for place in merged:
            book.active.merge_cells(place)
        book.save(path)
        if xml:
            with zipfile.ZipFile(path) as archive:
                parts = {name: archive.read(name).decode() for name in archive.namelist()}
            assert any(re.search(xml[0], part) for part in parts.values())
            with zipfile.ZipFile(path, "w") as archive:
                for name, part in parts.items():
                    archive.writestr(name, re.sub(*xml, part))
        return path

    return write


def values(path, **options):
    return {name: x.values.tolist() for name, x in neml2.open_dataset(path, **options).variables.items()}


def test_titles_a_row_of_units_and_a_margin(write):
    rows = [
        ["Tensile test, batch 7"],
        [None, "Width", 12.5],
        [],
        [None, "Time", "Force\n(kN)", "u_x", "u_y", "u_z"],
        [None, "s", None, "mm", "mm", "mm"],
        [None, 0, 1.234, 1, 2, 3],
        [None, 0.5, None, 4, 5, 1e-300],
    ]
    run = neml2.read(write(rows, {"C6": "0.0", "B20": "0.0"}, ["A1:F1"]))
    assert (list(run), run.coords["time"].tolist()) == (["Force", "u"], [0, 0.5])
    np.testing.assert_array_equal(run.Force.data, [1.234, nan])
    assert (run.u.data.tolist(), run.u.units, run.Force.units) == ([[1, 2, 3], [4, 5, 1e-300]], "mm", "kN")


def test_cells_that_are_merged_down_hold_for_each_row(write):
    rows = [
        ["Case", None, "Results"],
        ["bar", "T", "f", "g"],
        ["A", 20, 1, 2],
        [None, None, 3, 4],
        ["B", 80, 5, 6],
    ]
    found = values(write(rows, merged=["A1:B1", "C1:D1", "A3:A4", "B3:B4"]))
    assert found == {"bar": ["A", "A", "B"], "T": [20, 20, 80], "f": [1, 3, 5], "g": [2, 4, 6]}


def test_what_pandas_writes_with_two_levels(tmp_path):
    index = pd.MultiIndex.from_product([[7, 9], [1, 2]], names=["element", "point"])
    pd.DataFrame({"s": [0.1, 0.2, 0.3, 0.4]}, index).to_excel(tmp_path / "a.xlsx")
    found = values(tmp_path / "a.xlsx", index=["element", "point"])
    assert found == {"s": [[0.1, 0.2], [0.3, 0.4]], "element": [7, 9], "point": [1, 2]}


def test_dates_and_durations(write):
    times = [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 1, 2, 10, 30, 0, 500_000)]
    rows = [
        ["time", "held"],
        [times[0], datetime.timedelta(hours=30)],
        [times[1], datetime.timedelta(0, 1.5)],
    ]
    table = neml2.open_dataset(write(rows))
    np.testing.assert_array_equal(table["time"], np.array(times, "datetime64[ms]"))
    assert (table["held"].values.tolist(), table["held"].units) == ([108_000, 1.5], "s")


@pytest.mark.parametrize("name", ["strain", "strain (%)"])
def test_a_percent_format_gives_the_number_that_is_shown_with_all_its_digits(write, name):
    formats = {"A2": "0%", "A3": "0.0%", "B2": '0"%"', "B3": r"0\%"}
    table = neml2.open_dataset(write([[name, "b"], [0.07, 7], [0.012345, 8]], formats))
    assert (table["strain"].values.tolist(), table["strain"].units) == ([7, 1.2345], "%")
    assert table["b"].values.tolist() == [7, 8]


def test_a_column_that_is_in_percent_in_part_is_refused(write):
    with pytest.raises(FileFormatError, match="'7%' on line 2"):
        neml2.read(write([["time", "e"], [0, 0.07], [1, 8]], {"B2": "0%"}))


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#NAME?"])
def test_an_error_is_refused_but_for_not_available(write, error):
    with pytest.raises(FileFormatError, match=f"sheet 'Sheet': '{re.escape(error)}' on line 4"):
        neml2.read(write([[], ["time", "a"], [0, 1], [1, error], [2, error]]))
    np.testing.assert_equal(values(write([["time", "a"], [0, 1], [1, "#N/A"]]))["a"], [1, nan])


FORMULAS = [["time", "a"], [0, 1], [1, "=B2*2"]]
RESULT = r'<c r="B3"><f>B2\*2</f><v ?/?>(</v>)?'


@pytest.mark.parametrize("xml", [None, (RESULT, '<c r="B3"><f>B2*2</f><v>0</v>')], ids=["none", "a stand-in"])
def test_a_formula_without_a_result_is_refused(write, xml):
    with pytest.raises(FileFormatError, match="formula in B3 has no stored result"):
        neml2.read(write(FORMULAS, xml=xml))
    with pytest.raises(FileFormatError, match="formula in A3"):
        neml2.read(write([*FORMULAS[:2], ["=A2+1", "=B2+1"]]))


@pytest.mark.parametrize(
    ("cell", "expected"), [("><f>B2*2</f><v>2</v>", 2), (' t="str"><f>""</f><v></v>', nan)]
)
def test_a_formula_gives_its_stored_result(write, cell, expected):
    np.testing.assert_equal(values(write(FORMULAS, xml=(RESULT, '<c r="B3"' + cell)))["a"], [1, expected])


def test_totals_need_no_result(write):
    path = write([["bar", "a"], ["A", 1], ["B", 2], ["Total", "=SUM(B2:B3)"]], {"A9": "0"})
    with pytest.warns(UserWarning, match="left out, first on line 4"):
        assert values(path)["a"] == [1, 2]
    assert values(path, skipfooter=1)["a"] == [1, 2]


def test_numbers_that_are_stored_as_text_do_not_change_the_others(write):
    assert values(write([["a", "b"], [1.234, "1,5"], [2.345, "2"]])) == {"a": [1.234, 2.345], "b": [1.5, 2]}
    path = write([["a", "b"], [0.5, "1,234"]])
    with pytest.raises(FileFormatError, match="'1,234' on line 2.*decimal="):
        values(path)
    assert [values(path, decimal=x) for x in ".,"] == [{"a": [0.5], "b": [x]} for x in (1234, 1.234)]


def test_sheets(write, tmp_path):
    assert values(write([["Read me"]], Empty=[], Data=[["a"], [1]])) == {"a": [1]}
    path = write([["a"], [1]], Second=[["a"], [2]])
    with pytest.raises(FileFormatError, match="several sheets. Give sheet=, one of 'Sheet', 'Second'"):
        values(path)
    with pytest.raises(FileFormatError, match="Did you mean 'Second'"):
        values(path, sheet="Secnd")
    assert main(["convert", str(path), str(tmp_path / "a.nc"), "--sheet", "Second"]) == 0
    assert values(tmp_path / "a.nc")["a"] == [2]


def test_a_wrong_size_hides_no_rows_and_any_name_will_do(write):
    path = write([["a", "b"], [1, 2], [3, 4]], xml=('ref="A1:B3"', 'ref="A1:A2"'))
    assert values(path.rename(path.with_suffix(".csv"))) == {"a": [1, 3], "b": [2, 4]}


def test_every_declared_size_may_be_absurd(write, tmp_path):
    rows, paths = [["a", "b"], [1, 2], [3, 4], [5, 6]], []
    for start in ['ref="A1:B', '<row r="(?=3)', '<row r="(?=4)', '<c r="B(?=3)', '[cC]ount="']:
        for size in ABSURD:
            path = write(rows, xml=(rf"({start})\d+", rf"\g<1>{size}"))
            paths.append(path.rename(tmp_path / f"{len(paths)}.xlsx"))
    assert_each_reads_or_is_refused(paths, write(rows))


def test_damage(write):
    path = write([["a"], [1]])
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(FileFormatError, match="damaged workbook"):
        values(path)
