import math
import re

import numpy as np
import pytest
import xarray as xr

import neml2
from neml2.io import FileFormatError
from neml2.types import R2, SR2, WR2, Scalar, Vec
from tests.io.files import MANDEL, SYMMETRIC

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PLAIN = """time,force,stress_xx,stress_xy,stress_xz,stress_yy,stress_yz,stress_zz
0,1250.5,1,6,5,2,4,3
0.5,-2.5e-3,10,60,50,20,40,30.25
"""
EXPECTED = {"force": [1250.5, -0.0025], "stress": [[1, 2, 3, 4, 5, 6], [10, 20, 30.25, 40, 50, 60]]}
HEADER, *ROWS = PLAIN.splitlines(keepends=True)
GERMAN = PLAIN.replace(",", ";").replace(".", ",")


def values(dataset):
    return {name: field.values.tolist() for name, field in dataset.items()}


AS_PEOPLE_SAVE_IT = {
    "plain": PLAIN,
    "windows": PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "windows-1252 title": ("Zugprüfung bei 20 °C\n" + PLAIN).encode("cp1252"),
    "semicolons": PLAIN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "thousands points": GERMAN.replace("1250", "1.250"),
    "thousands spaces": GERMAN.replace("1250", "1\u00a0250"),
    "thousands commas": PLAIN.replace("1250.5", '"1,250.5"'),
    "typographic minus": PLAIN.replace("-", "−"),
    "fortran exponent": PLAIN.replace("e-3", "D-03"),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", " | "),
    "aligned with spaces": "  " + PLAIN.replace(",", "   "),
    "spaces round cells": PLAIN.replace(",", " , "),
    "excel's hint": "sep=;\n" + GERMAN,
    "title rows": "Tensile test, batch 7\nOperator,A. N.\nWidth,12.5,mm\n\n" + PLAIN,
    "padded title rows": "Tensile test;;;;;;;\nWidth;12,5;;;;;;\n;;;;;;;\n" + GERMAN,
    "group names above": "step,load,stress,stress,stress,stress,stress,stress\n" + PLAIN,
    "copied from a web page": "```csv\n" + PLAIN + "```\n",
    "blank rows": "\n\n" + PLAIN.replace("\n", "\n \n,,,\n"),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trailing separators in the rows": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "numpy's header": "# made by a script\n# " + PLAIN.replace(",", " "),
    "comments": HEADER + "# first step\n" + ROWS[0] + "#0.2,0,0,0,0,0,0,0\n" + ROWS[1],
    "joined files": HEADER + ROWS[0] + HEADER + ROWS[1],
    "dashes for units": HEADER + "-,-,,,,,,\n" + "".join(ROWS),
    "capitals": PLAIN.upper(),
    "title case": PLAIN.title(),
    "suffixes in any case": PLAIN.replace("_xy", "_XY").replace("stress_zz", "Stress_zz"),
    "zx": PLAIN.replace("xz", "zx"),
}


@pytest.mark.parametrize("style", AS_PEOPLE_SAVE_IT)
def test_a_file_as_people_save_it_gives_the_same_result(read, style):
    dataset = read(AS_PEOPLE_SAVE_IT[style], shear="tensor")
    assert values(dataset) == EXPECTED
    assert dataset["time"].values.tolist() == [0, 0.5]
    assert dataset["stress"].dims == ("time", "sr2")


@pytest.mark.parametrize("name", ["table.txt", "table", "table.nc", "TABLE.CSV"])
def test_a_table_is_recognised_under_any_name(read, name):
    assert values(read(PLAIN, name, shear="tensor")) == EXPECTED


def test_what_numpy_saves_is_recognised(tmp_path):
    np.savetxt(tmp_path / "run.txt", [[0, 1.5], [1, 2.5]], header="time (s) force (kN)")
    dataset = neml2.open_dataset(tmp_path / "run.txt")
    assert (values(dataset), dataset["force"].units) == ({"force": [1.5, 2.5]}, "kN")


def test_prose_is_not_taken_for_a_table(read):
    with pytest.raises(FileFormatError, match="none of the formats"):
        read("Notes on the run\nIt took 3 hours on 2 nodes\n", "notes.txt")


@pytest.mark.parametrize(
    ("shear", "factor"),
    [("tensor", 1), ("mandel", math.sqrt(2)), ({"stress": "engineering"}, 2), ({"STRESS": "tensor"}, 1)],
)
def test_shear_says_how_the_columns_are_scaled(read, shear, factor):
    stress = read(PLAIN, reader=neml2.load, shear=shear)["stress"]
    assert type(stress) is SR2
    np.testing.assert_allclose(stress.data[0], [1, 2, 3, 4 / factor, 5 / factor, 6 / factor] * MANDEL, 1e-15)


def test_six_columns_stay_scalars_with_one_warning_until_shear_is_stated(read):
    text = ",".join(stem + label for stem in "es" for label in SYMMETRIC) + "\n" + ",".join("123456" * 2)
    with pytest.warns(UserWarning, match=r"'e', 's' stay Scalars.*shear='tensor'") as caught:
        assert len(read(text)) == 12
    assert [warning.filename for warning in caught] == [read.__code__.co_filename]
    with pytest.warns(UserWarning, match="components of 's' stay"):
        dataset = read(text, shear={"e": "engineering"})
    assert dataset["e"].values.tolist() == [[1, 2, 3, 2, 2.5, 3]]
    assert dataset["sxy"].values.tolist() == [6]


def test_other_types_need_no_option(read):
    names = ["uz", "ux", "uy", "w_yx", "w_zy", "w_xz", *(f"F_{j}{i}" for i in "xyz" for j in "xyz"), "v_x"]
    fields = read(",".join(names) + "\n" + ",".join(map(str, range(16))), reader=neml2.load)
    assert {name: type(field) for name, field in fields.items()} == {
        "u": Vec,
        "w": WR2,
        "F": R2,
        "v_x": Scalar,
    }
    assert fields["u"].data.tolist() == [[1, 2, 0]]
    assert fields["w"].data.tolist() == [[4, 5, 3]]
    assert fields["F"].data.tolist() == [[[6, 9, 12], [7, 10, 13], [8, 11, 14]]]
    assert fields["u"].dims == ("row", "vec")
    assert "row" not in fields["u"].coords


@pytest.mark.parametrize(
    "header",
    ["Time (s),u_x [mm],u_y [mm],u_z(mm)", "time,u_x,u_y,u_z\ns,mm,mm,mm", "time,u_x,u_y,u_z\n(s),[mm],,"],
)
def test_units_become_attrs(read, header):
    dataset = read(header + "\n0,1,2,3\n")
    assert values(dataset) == {"u": [[1, 2, 3]]}
    assert (dataset["time"].units, dataset["u"].units) == ("s", "mm")


@pytest.mark.parametrize(
    "header", ["strain,stress\n%,MPa", "strain(%),stress[MPa]", "Time,12\nstrain,stress\n%,MPa"]
)
def test_units_without_a_time_column(read, header):
    dataset = read(header + "\n0,1\n2,3\n")
    assert values(dataset) == {"strain": [0, 2], "stress": [1, 3]}
    assert [field.attrs["units"] for field in dataset.values()] == ["%", "MPa"]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("time,VonMises,T", ["VonMises", "T"]),
        ("TIME,FORCE,T", ["force", "T"]),
        ("time,max(stress),grain (2)", ["max(stress)", "grain (2)"]),
        ("time,1,2", ["1", "2"]),
        (",a,time", ["column_1", "a"]),
        ("time,a,a", ["a", "a_2"]),
        ("time,time,sr2", ["time_column", "sr2_2"]),
    ],
)
def test_names(read, header, names):
    assert list(read(header + "\n0,1,2\n1,3,4\n")) == names


def test_every_digit_is_kept(read):
    numbers = np.random.default_rng(0).normal(size=300) * np.logspace(-300, 300, 300)
    assert read("x\n" + "\n".join(map(repr, numbers.tolist())))["x"].values.tolist() == numbers.tolist()


def test_long_ids_and_nanoseconds_are_not_rounded(read):
    dataset = read(f"time,id\n2024-01-01T00:00:00.000000001,{2**53 + 1}\n2024-01-01T00:00:00.000000003,1\n")
    assert values(dataset) == {"id": [2**53 + 1, 1]}
    assert np.diff(dataset["time"]) == np.timedelta64(2, "ns")


def test_missing_cells_are_nan(read):
    dataset = read("time,a,b\n0,,N/A\n1,nan,-inf\n2,3,#N/A\n")
    np.testing.assert_array_equal(dataset["a"], [np.nan, np.nan, 3])
    np.testing.assert_array_equal(dataset["b"], [np.nan, -np.inf, np.nan])


def test_spaces_separate_only_where_nothing_else_does(read):
    dataset = read("Time (s)\ta (N)\tb (N)\n0\t1 250\t3 000\n1\t\t4 000\n")
    np.testing.assert_array_equal(dataset.to_dataarray(), [[1250, np.nan], [3000, 4000]])
    assert values(read("peak force\n1,5\n2,25\n")) == {"peak force": [1.5, 2.25]}


def test_text_stays_text_and_iso_times_become_dates(read):
    dataset = read('grain,time,a\n#1,2024-02-01 10:00,1\n"b, c",2024-02-02,2\n1_000,2024-02-03,3\n')
    assert dataset["grain"].values.tolist() == ["#1", "b, c", "1_000"]
    assert dataset["time"].values[0] == np.datetime64("2024-02-01T10:00")


def test_a_row_of_totals_is_left_out_with_a_warning(read):
    with pytest.warns(UserWarning, match="left out, first on line 4, which starts with 'Total'"):
        assert values(read(PLAIN + "Total,1,1,1,1,1,1,1\nSigned\n", shear="tensor")) == EXPECTED


def test_statistics_that_outnumber_the_steps_are_left_out(read):
    with pytest.warns(UserWarning, match="first on line 4"):
        assert values(read("time,a\n0,1\n1,2\nmean,1.5\nstd,0.5\nmax,2\n")) == {"a": [1, 2]}


def test_a_row_without_a_time_is_kept_with_a_warning(read):
    with pytest.warns(UserWarning, match="line 3 has no time"):
        assert values(read("time,a\n0,1\n,2\n")) == {"a": [1, 2]}


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("time;a\n0;1,234\n", r"'1,234' on line 2.*decimal=", {"decimal": ","}, {"a": [1.234]}),
        ("time;a\n0;1.234\n", r"'1.234' on line 2.*decimal=", {"decimal": ","}, {"a": [1234]}),
        ('time,a\n0,"1,234"\n', "decimal=", {"decimal": "."}, {"a": [1234]}),
        ("run,seven\na,b\n1,2\n", "line 1 and line 2.*skiprows=1", {"skiprows": 1}, {"a": [1], "b": [2]}),
        ("Time,12:30\nt,a\n1,2\n", "line 1 and line 2.*skiprows=1", {"skiprows": 1}, {"t": [1], "a": [2]}),
        ("T,20\n1,2\n", "no header.*skiprows=0", {"skiprows": 0}, {"T": [1], "20": [2]}),
        (
            "Test 7\n0.5,2\n1.5,4\n",
            "no header.*names=",
            {"names": ["a", "b"]},
            {"a": [0.5, 1.5], "b": [2, 4]},
        ),
        ("a,b\n1,2\n".encode("utf-16-le"), "utf-16-le", {"encoding": "utf-16-le"}, {"a": [1], "b": [2]}),
        ("a;e\n0;1,250%\n", "'1,250' on line 2.*decimal=", {"decimal": ","}, {"a": [0], "e": [1.25]}),
        ("a:b\n1:2\n", "sep=", {"sep": ":"}, {"a": [1], "b": [2]}),
        ("a,b;c\n1,x;2\n", "',' and ';'.*sep=", {"sep": ";"}, {"a,b": ["1,x"], "c": [2]}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, message, options, expected):
    with pytest.raises(FileFormatError, match=rf"table\.csv.*{message}"):
        read(text)
    assert values(read(text, **options)) == expected


def test_a_point_in_a_comma_separated_file_is_decimal(read):
    assert values(read("time,a\n0,1.234\n")) == {"a": [1.234]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no rows of numbers"),
        (PLAIN[:-12], "line 3 has 6 cells where the header has 8"),
        (PLAIN + "1,1,1,1,1,1,1,1,1\n", "line 4 has 9 cells"),
        (PLAIN.replace("60", "#DIV/0!"), "'#DIV/0!' on line 3, in column 'stress_xy'"),
        ("time;a\n0,5;1,5\n1;2.5\n", r"'2\.5' on line 3.*decimal mark ','"),
        ('time,a,note\n0,1,"open\n1,2,b\n', "quote opened on line 2"),
        (bytes(range(256)), "not text"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(FileFormatError, match=rf"table\.csv.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shear": "engineering"}, "say which fields"),
        ({"shear": "voigt"}, "takes 'tensor', 'mandel'"),
        ({"shear": {"stress": "voigt"}}, "'voigt' for 'stress'"),
        ({"shear": {"stres": "tensor"}}, "Did you mean 'stress'"),
        ({"shear": {1: "tensor"}}, "names 1, but"),
        ({"sep": ";;"}, "one character"),
        ({"decimal": ";"}, "decimal= takes"),
        ({"skiprows": -1}, "skiprows= takes"),
        ({"skipfooter": "1"}, "skipfooter= takes"),
        ({"encoding": "czech"}, "encoding= takes"),
        ({"encoding": "hex"}, "encoding= takes"),
        ({"names": ["a", "b"]}, "2 names, but.*8 columns"),
        ({"index": ["time", "forse"]}, "Did you mean 'force'"),
    ],
)
def test_wrong_options(read, options, message):
    with pytest.raises(ValueError, match=message):
        read(PLAIN, **options)


def test_column_order_does_not_matter(read):
    reverse = "".join(",".join(line.split(",")[::-1]) + "\n" for line in PLAIN.splitlines())
    xr.testing.assert_identical(read(reverse, shear="mandel"), read(PLAIN, shear="mandel"))


@pytest.mark.parametrize("names", ["s_xx,s_yy,s_zz,s_xy", "sxx,syy,szz,sxy", "a,b,c,s_xy"])
def test_mandel_shears_of_part_of_a_tensor_are_refused(read, names):
    with pytest.raises(ValueError, match=r"cannot be applied to 's_?xy'.*√2"):
        read(f"{names}\n1,2,3,4\n", shear="mandel")
    assert list(values(read(f"{names}\n1,2,3,4\n", shear="tensor")).values()) == [[1], [2], [3], [4]]


def test_mandel_shears_that_find_no_columns_are_reported(read):
    with pytest.warns(UserWarning, match="shear='mandel' has no effect"):
        assert values(read("s_12,proxy\n1,2\n", shear="mandel")) == {"s_12": [1], "proxy": [2]}


def test_ids_beyond_int64_keep_their_digits(read):
    assert values(read(f"id,x\n{2**64 - 1},1\n3,2\n"))["id"] == [2**64 - 1, 3]
