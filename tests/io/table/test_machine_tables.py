"""Tables as test machines and solvers write them."""

import csv
import tracemalloc

import numpy as np
import pytest
from numpy import inf, nan

import neml2
from neml2.cli import main
from neml2.io import FileFormatError
from neml2.types import SR2

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MTS = "Data Acquisition\tTime:\t{}\nRunning Time\tForce\ns\t{}\n{}\t\t\n"
ABAQUS_PREAMBLE = """\
********************************************************************************
Field Output Report, written Mon Dec  8 03:10:22 2025

Source 1
---------

   ODB: C:/temp/bar.odb
   Step: Step-1
   Frame: Increment      {}: Step Time =    1.000

Loc 1 : Integration point values from source 1

Output sorted by column "Element Label".

Field Output reported at integration points for part: BAR-1

"""
ABAQUS_ROWS = """\
-------------------------------------------------
               1               1    -294.116E+06
               1               2              0.

  Minimum                           -294.116E+06
      At Element                               1

          Int Pt                               1
  Maximum                                     0.
      At Element                               1

          Int Pt                               2
           Total                    -294.116E+06

"""
ABAQUS = ABAQUS_PREAMBLE + "    Element      Int     S.S11\n      Label       Pt    @Loc 1\n" + ABAQUS_ROWS
ANSYS_PAGE = """\
1
 PRINT S    NODAL SOLUTION PER NODE

  ***** POST1 NODAL STRESS LISTING *****
  PowerGraphics Is Currently Enabled

  LOAD STEP=     1  SUBSTEP=     1
   TIME=    1.0000      LOAD CASE=   0

  THE FOLLOWING X,Y,Z VALUES ARE IN GLOBAL COORDINATES

    NODE     {}
"""
ANSYS_END = "\n MAXIMUM ABSOLUTE VALUES\n NODE          2\n VALUE   0.16174E-002\n"
MTEST = "# first column: time\n# 2 column: 1th component of the strain (EXX)\n# 3 column: stored energy\n"

# The text, and its columns.
KINDS = {
    "mts": (
        "MTS793|MPT|ENU|1|2|.|/|:|1|0|0|A\n\n"
        + MTS.format(1.5, "kN", "0\t1.25\n0.5\t2\n")
        + MTS.format(3, "kN", "1\t3\n"),
        {"Running Time": [0, 0.5, 1], "Force": [1.25, 2, 3]},
    ),
    "mts in newtons": (
        MTS.format(1.5, "N", "0\t1.25\n") + MTS.format(3, "N", "1\t3\n"),
        {"Running Time": [0, 1], "Force": [1.25, 3]},
    ),
    "abaqus xy": (
        "\n      X      RF2\n\n   0.   NoValue\n   0.5   10.\n\n",
        {"X": [0, 0.5], "RF2": [nan, 10]},
    ),
    "abaqus field": (
        ABAQUS.format(1),
        {"Element Label": [1, 1], "Int Pt": [1, 2], "S.S11": [-294.116e6, 0]},
    ),
    "abaqus field with the label above": (
        ABAQUS_PREAMBLE + "  Element Label   Int   S.Max. Prin\n     Pt    @Loc 1\n" + ABAQUS_ROWS,
        {"Element Label": [1, 1], "Int Pt": [1, 2], "S.Max. Prin": [-294.116e6, 0]},
    ),
    "abaqus section points": (
        ABAQUS_PREAMBLE + "  Node Label   S.S11   S.S11\n     @Loc 1    @Loc 2\n" + ABAQUS_ROWS,
        {"Node Label": [1, 1], "S.S11 @Loc 1": [1, 2], "S.S11 @Loc 2": [-294.116e6, 0]},
    ),
    "ansys": (
        ANSYS_PAGE.format("UY")
        + " 1  0.0000\n 2 -0.15943E-002\n\f"
        + ANSYS_PAGE.format("UY")
        + " 3  1.5\n"
        + ANSYS_END,
        {"NODE": [1, 2, 3], "UY": [0, -0.15943e-2, 1.5]},
    ),
    "ansys with numbers that touch": (
        ANSYS_PAGE.format("A B C") + " 1 0.1E-03-0.2E-03-1.5\n 2-0.1E+003-2.5  0.50000-101\n" + ANSYS_END,
        {"NODE": [1, 2], "A": [1e-4, -100], "B": [-2e-4, -2.5], "C": [-1.5, 0.5e-101]},
    ),
    "no header": ("0,\n1,2.5\n2,3\n", {"column_1": [0, 1, 2], "column_2": [nan, 2.5, 3]}),
    "no header, mostly gaps": (
        "0,\n1,\n2,\n3,4\n",
        {"column_1": [0, 1, 2, 3], "column_2": [nan, nan, nan, 4]},
    ),
    "no header, decimal commas": ("0,5;1,5\n1;2,5\n", {"column_1": [0.5, 1], "column_2": [1.5, 2.5]}),
    "one bare column": ("1.5\n2.5\n", {"column_1": [1.5, 2.5]}),
    "mtest": (MTEST + "0 0 0\n1 1e-3 2\n", {"column_1": [0, 1], "column_2": [0, 1e-3], "column_3": [0, 2]}),
    "fortran and windows": (
        "a,b\n2.5-101,-1.#IND\n-1.5+300,1.#INF\n1.#QNAN0,-1.#INF00e+000\n",
        {"a": [2.5e-101, -1.5e300, nan], "b": [nan, inf, -inf]},
    ),
    "fortran among exponents": ("n,a\n1,1.5E-99\n2,2.5-101\n", {"n": [1, 2], "a": [1.5e-99, 2.5e-101]}),
    "ranges": ("sieve,a,b\n0.5-100,3,4\n", {"sieve": ["0.5-100"], "a": [3], "b": [4]}),
    "ranges among words": (
        "sieve,a\n0.5-100,3\n200,4\npan,5\n",
        {"sieve": ["0.5-100", "200", "pan"], "a": [3, 4, 5]},
    ),
    "pages with a clock": (
        "Bar Page 1 of 2 3/4/2020 9:59 AM\na,b\n1,2\nBar Page 2 of 2 3/4/2020 10:01 AM\na,b\n3,4\n",
        {"a": [1, 3], "b": [2, 4]},
    ),
    "a repeated heading of comments": (
        "# a b\n# mm kN\n1 2\n# a b\n# mm kN\n3 4\n# and so on\n5 6\n",
        {"a": [1, 3, 5], "b": [2, 4, 6]},
    ),
    "titles of groups": ("Ids,Loads,\nn,a,b\n1,2,3\n", {"n": [1], "a": [2], "b": [3]}),
    "a gap before a repeated header": ("a,time\n,0\na,time\n1,1\n2,2\n", {"a": [nan, 1, 2]}),
    "a rule below the header": ("a  b\n-----\n1  2\n3  4\n", {"a": [1, 3], "b": [2, 4]}),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "end"), [("table.csv", "\n"), ("table.dat", "\r\n")])
def test_each_kind_gives_its_table(read, kind, name, end):
    text, expected = KINDS[kind]
    dataset = read(text.replace("\n", end), name)
    np.testing.assert_equal({name: field.values for name, field in dataset.items()}, expected)


def test_units_of_a_repeated_heading(read):
    assert [field.attrs["units"] for field in read(KINDS["mts"][0]).values()] == ["s", "kN"]


def test_ansys_stresses_are_no_vector_and_read_makes_them_a_tensor(read):
    text = ANSYS_PAGE.format("SX SY SZ SXY SYZ SXZ") + " 7 1. 2. 3. 6. 4. 5.\n"
    assert list(read(text, "s.lis", gather=False)) == ["NODE", "SX", "SY", "SZ", "SXY", "SYZ", "SXZ"]
    stress = read(text, "s.lis", neml2.read, index="NODE").S.sel(NODE=7)
    assert type(stress) is SR2
    np.testing.assert_allclose(stress.to_voigt(), [1, 2, 3, 4, 5, 6])


def test_a_second_frame_is_refused_and_either_can_be_picked(read):
    first = ABAQUS.format(1)
    text = first + ABAQUS.format(2).replace("-294.116", "-588.232")
    with pytest.raises(FileFormatError, match="another title.*skiprows= and skipfooter="):
        read(text)
    assert read(text, skiprows=first.count("\n") + 16)["S.S11"].values.tolist() == [-588.232e6, 0]
    assert read(text, skipfooter=first.count("\n") + 10)["S.S11"].values.tolist() == [-294.116e6, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,f\n0,950\n1,1,250\n", "line 3 has 3 cells where the header has 2"),
        ("time,f\n1,1,250\n2,2,500\n", "line 2 has 3 cells where the header has 2"),
        ("0 5\n1 2\n2\n", "line 3 has 1 cells where the table has 2"),
        (MTS.format(1, "kN", "0\t1\n1\n") + MTS.format(2, "kN", "2\t3\n"), "line 5 has 1 cells"),
        (
            MTS.format(1, "kN", "0\t1\n1\t2\n") + MTS.format(2, "N", "2\t3\n"),
            "'s' on line 9",
        ),
        (ANSYS_PAGE.format("UY") + " 1 0.5\n 2 0.5\n" + ANSYS_PAGE.format("UX") + " 1 0.5\n", "line 15"),
        ("time,a\n0,1\n1,12kN\n2,3\n", "'12kN' on line 3"),
        ("time,a\n0,1.5\n1,2O\n2,3\n", "'2O' on line 3"),
        ("time,a\n0,1\n1,about 2\n2,3\n", "'about 2' on line 3"),
        ("a\n1\n---\n2\n", "'---' on line 3"),
        ("time,a\n0,1\n1,oops\n2,3\n", "'oops' on line 3"),
    ],
)
def test_a_fault_in_the_rows_is_named(read, text, message):
    with pytest.raises(FileFormatError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("time,axial,hoop\ns,mm,mm\n0,1,100\n1,2,200\ntime,hoop,axial\ns,mm,mm\n2,300,3\n", 5),
        ("time,f (a)\ns,mm\n0,1\ntime,f (b)\ns,mm\n1,2\n", 4),
        (MTS.format(1, "kN", "0\t1\n") + MTS.format(2, "kN", "1\t3\n").replace("Force", "Shear"), 7),
        (ABAQUS.format(1) + ABAQUS.format(1).replace("S.S11", "E.E11"), 49),
        ("# strain,stress\n0,1\n1,2\n# stress,strain\n5,0\n", 4),
        ("strain,stress\n0,1\n1,2\n# stress,strain\n5,0\n", 4),
        ("# time stress\n0 1\n\n# time strain\n1 2\n", 4),
        ("# u (mm) f (kN)\n0 1\n# u (mm) f (N)\n1 2\n", 3),
        ("# u f\n# mm kN\n0 1\n# u f\n# mm N\n1 2\n", 5),
        ("# u f\n# mm kN\n0 1\n# v g\n# mm kN\n1 2\n", 4),
    ],
    ids=range(10),
)
def test_a_block_with_other_columns_or_units_is_refused(read, text, line):
    with pytest.raises(FileFormatError, match=f"line {line} .*a second table seems to start"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "Specimen A\na,b\n0,1\n1,2\nSpecimen B\na,b\n0.1,5\n1,6\n",
        "Specimen,1\na,b\n0,1\n1,2\nSpecimen,2\na,b\n0.1,5\n1,6\n",
        "# run 1 of 2\n# a b\n0 1\n1 2\n# run 2 of 2\n# a b\n2 5\n3 6\n",
        "# a b\n0 1\n1 2\n# c d\n2 5\n3 6\n",
        ABAQUS.format(1) + ABAQUS.format(1).replace("Step-1", "Step-2").replace("   1    ", "   2    "),
        ANSYS_PAGE.format("UY")
        + " 1 0.5\n 2 0.5\n"
        + ANSYS_PAGE.format("UY").replace(" STEP=     1", " STEP=     2")
        + " 3 0.5\n 4 0.5\n",
    ],
    ids=range(6),
)
def test_a_block_under_another_title_is_refused(read, text):
    with pytest.raises(FileFormatError, match="a second table seems to start"):
        read(text)


@pytest.mark.parametrize("options", [{}, {"skiprows": 0}])
@pytest.mark.parametrize("label", ["{}", "2024-01-0{}", "bar {}"])
def test_names_lose_no_rows_that_have_gaps(read, label, options):
    rows = [",", ",2", "3,4", "4,5", "5,6"]
    text = "".join(f"{label.format(n)},{row}\n" for n, row in enumerate(rows, 1))
    dataset = read(text, names=["id", "a", "b"], **options)
    np.testing.assert_equal([dataset.a.values, dataset.b.values], [[nan, nan, 3, 4, 5], [nan, 2, 4, 5, 6]])


@pytest.mark.parametrize("label", ["{}", "2024-01-0{}"])
def test_names_lose_no_row_that_has_a_word(read, label):
    text = "".join(f"{label.format(n)},{cell}\n" for n, cell in enumerate(["OVER", 2, 3, 4], 1))
    with pytest.raises(FileFormatError, match="'OVER' on line 1"):
        read(text, names=["id", "a"])


def test_names_do_not_pass_over_what_may_be_a_title_or_a_row(read):
    with pytest.raises(FileFormatError, match="'OVER', may be a title or a row.*skiprows=1"):
        read("OVER,0\n2,1\n3,2\n", names=["a", "b"])
    assert read("Width,5\n2,1,0\n3,2,0\n", names=["a", "b", "c"]).a.values.tolist() == [2, 3]


@pytest.mark.parametrize(("options", "skip", "name"), [({}, 0, "2"), ({"names": ["a", "b", "c"]}, 1, "c")])
def test_the_header_of_pandas_is_not_a_row(read, options, skip, name):
    text = "0,1,2\n1.5,2.5,3.5\n1.6,2.6,3.6\n"
    with pytest.raises(FileFormatError, match=f"pandas.*skiprows={skip} if it is a header"):
        read(text, **options)
    assert read(text, skiprows=skip, **options)[name].values.tolist() == [3.5, 3.6]
    assert read(text, skiprows=0, names=["a", "b", "c"]).c.values.tolist() == [2, 3.5, 3.6]


@pytest.mark.parametrize("header", ["   X     Force top\n", "      RF:RF2 PI: PAR\n   X    T-1-1 N: 5\n"])
def test_names_make_a_table_of_a_report_whose_own_have_spaces(read, header, tmp_path):
    text = f"\n{header}\n   0.   0.\n  .5   10.\n 1. 20.\n"
    with pytest.raises(FileFormatError, match="none of the formats.*names="):
        read(text, "xy.rpt")
    assert read(text, "xy.rpt", names=["time", "f"]).f.to_series().to_dict() == {0: 0, 0.5: 10, 1: 20}
    assert main(["convert", str(tmp_path / "xy.rpt"), str(tmp_path / "xy.nc"), "--names", "time,f"]) == 0


@pytest.mark.parametrize("units", [["mm", "kN"], ["m", "kg"]])
def test_a_second_comment_may_hold_units(read, units):
    dataset = read("# disp force\n# {} {}\n0 0\n1e-3 2\n".format(*units))
    assert {name: x.attrs["units"] for name, x in dataset.items()} == {"disp": units[0], "force": units[1]}


@pytest.mark.parametrize("name", ["Load(N)", "Load [N]"])
def test_units_that_disagree_are_refused_until_names_settle_them(read, name):
    text = f"Time (s),{name}\ns,kN\n0,1000\n"
    with pytest.raises(FileFormatError, match="'Load' is in 'N' by its name, but in 'kN'.*names="):
        read(text)
    assert read(text, reader=neml2.read, names=["time", "f (N)"]).f.attrs == {"units": "N"}


def test_a_stray_row_before_a_repeated_header_is_reported(read):
    with pytest.warns(UserWarning, match="line 3, which starts with 'Total'"):
        assert read("a,b\n1,2\nTotal,2\na,b\n3,4\n")["b"].values.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("above", "options"),
    [
        ("", {}),
        (MTEST, {}),
        ("t F\n", {}),
        ("Bar seven\n", {}),
        ("Bar 7\n", {"skiprows": 1}),
        ("1 2\n", {"skiprows": 1}),
    ],
)
def test_names_replace_a_header_or_stand_for_one(read, above, options):
    dataset = read(above + "0 5\n1 6\n", names=["time", "force (kN)"], **options)
    assert dataset["force"].to_series().to_dict() == {0: 5, 1: 6}
    assert dataset["force"].units == "kN"


def test_units_with_no_space_leave_the_names(read):
    text = "Temps[s];Load(N);max(N);f(s);u[0];E(stress)\n0,5;1;2;3;4;5\n"
    units = {name: field.attrs.get("units") for name, field in read(text, reader=neml2.read).items()}
    assert units == {"Temps": "s", "Load": "N", **dict.fromkeys(["max(N)", "f(s)", "u[0]", "E(stress)"])}


def test_another_code_page(read):
    raw = "Čas;Síla;Prodloužení\n0;1;2\n".encode("cp1250")
    assert list(read(raw, "a.txt", encoding="cp1250")) == ["Čas", "Síla", "Prodloužení"]
    with pytest.raises(FileFormatError, match="not text in 'utf-8'"):
        read(raw, encoding="utf-8")


@pytest.mark.parametrize(
    "grades",
    [
        ["304", "316L"],
        ["304", "316L", "304", "316"],
        ["316L", "304", "304"],
        ["304", "316", "316L", "Ti"],
        ["304", "316", "Ti-6Al-4V"],
        ["718", "Ti", "6061-T6", "304", "304"],
    ],
)
@pytest.mark.parametrize("row", ["{0},{1}\n", "{1},{0}\n"])
def test_text_that_starts_like_numbers_is_text(read, grades, row):
    text = row.format("grade", "E") + "".join(row.format(grade, n + 0.5) for n, grade in enumerate(grades))
    table = read(text, reader=neml2.read)
    assert (table.coords["grade"].tolist(), table.E.data.tolist()) == (
        grades,
        [n + 0.5 for n in range(len(grades))],
    )


def test_blocks_of_rows_join_up_and_keep_their_lines(read):
    rows = [f"{n};{n}" for n in range(5000)]
    dataset = read("\n".join(["a;b", *rows, "5000;0,5\n"]))
    assert dataset["b"].values.tolist() == [*range(5000), 0.5]
    with pytest.raises(FileFormatError, match="'1,234' on line 5002"):
        read("\n".join(["a;b", *rows, "5000;1,234\n"]))


@pytest.mark.parametrize("note", ["x" * 2000, "x" * 200_000], ids=len)
def test_memory_stays_within_twelve_times_the_file(read, note):
    text = "a,b,c,note\n" + f"1,2,3,{note}\n" + "10,20,30,ok\n" * 25_000
    read("a,note\n1,b\n", reader=neml2.read)  # imports
    limit = csv.field_size_limit()
    tracemalloc.start()
    try:
        table = read(text, reader=neml2.read)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 12 * len(text)
    assert (table.coords["note"][0], table.sel(note="ok").a.data[-1]) == (note, 10)
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("pure", ["-", "1", "[-]", "[1]"])
def test_a_row_of_units_may_mark_a_pure_number(tmp_path, pure):
    (tmp_path / "a.csv").write_text(f"time,strain,stress\ns,{pure},MPa\n0,0.02,3\n1,0.04,5\n")
    assert neml2.read(tmp_path / "a.csv").strain.to_units("%").to_numpy().tolist() == [2, 4]


@pytest.mark.parametrize("header", ["u_x (%),u_y (-),u_z (%)", "u_x,u_y,u_z\n%,-,%"])
def test_components_in_different_units_stay_apart_until_they_are_converted(tmp_path, header):
    (tmp_path / "a.csv").write_text(f"{header}\n1,0.02,3\n")
    with pytest.warns(UserWarning, match="'u' stay Scalars, since they are in % and -"):
        run = neml2.read(tmp_path / "a.csv")
    assert run.quantify().gather("u_{vec}").u.to_numpy().tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("names", [("u_x", "u_y", "u_z"), ("VelocityX", "VelocityY", "VelocityZ")])
def test_components_join_in_any_spelling_of_one_unit(tmp_path, names):
    (tmp_path / "a.csv").write_text("{} (m/s),{} (m s-1),{} (m/s)\n1,2,3\n".format(*names))
    [value] = neml2.read(tmp_path / "a.csv").values()
    assert (value.to_numpy().tolist(), value.units) == ([[1, 2, 3]], "m/s")


@pytest.mark.parametrize("column", [("1.0", "2.5-101"), ("-1.#IND", "2.5-101")])
def test_what_may_be_a_range_or_an_exponent_is_refused_among_plain_numbers(read, column):
    with pytest.raises(FileFormatError, match="'2.5-101' on line 3"):
        read("time,a\n0,{}\n1,{}\n".format(*column))


def test_a_number_that_a_spreadsheet_hid_is_no_comment(read):
    with pytest.raises(FileFormatError, match="'#####' on line 3"):
        read("a,time,note\n1,0,x\n#####,1,y\n3,3,z\n")
    assert read("a b c\n1 2 3\n#### step 2\n4 5 6\n")["a"].values.tolist() == [1, 4]
    assert read("a,time\n1,0\n#####,\n3,3\n")["a"].values.tolist() == [1, 3]


@pytest.mark.parametrize("text", ["time,e\n0,1.5%\n1,\n2,-2%\n", "time;e\n0;1,5 %\n0,5;\n2;-2 %\n"])
def test_percentages_are_numbers(read, text):
    strain = read(text, reader=neml2.read).e
    np.testing.assert_allclose(strain.to_units("1").to_numpy(), [0.015, nan, -0.02])


def test_percentages_that_were_saved_as_text_stay_text(tmp_path):
    load = neml2.Scalar([1, 2], dims="time", coords={"time": [0, 1], "case": ("time", ["1%", "2%"])})
    neml2.save(tmp_path / "a.csv", {"load": load})
    assert neml2.read(tmp_path / "a.csv").coords["case"].tolist() == ["1%", "2%"]


def test_a_table_below_a_summary_of_its_width_is_pointed_to(read):
    text = "Results\n,Max load,Modulus\n,(N),(MPa)\n1,100.0,2000\n\nTime,Extension,Load\n(s),(mm),(N)\n"
    text += "0.0,0.0,1.5\n0.1,0.2,2.5\n0.2,0.4,3.5\n"
    with pytest.raises(FileFormatError, match="'Time' on line 6.*skiprows="):
        read(text)
    assert read(text, skiprows=5)["load"].values.tolist() == [1.5, 2.5, 3.5]


def test_a_plain_component_beside_percentages_is_no_percentage(read):
    with pytest.warns(UserWarning, match="'u' stay Scalars, since they are in % and 1"):
        run = read("u_x,u_y,u_z\n1%,0.02,3%\n", reader=neml2.read)
    assert run.quantify({name: "1" for name, x in run.items() if not x.units}).gather(
        "u_{vec}"
    ).u.to_numpy().tolist() == [[1, 2, 3]]
