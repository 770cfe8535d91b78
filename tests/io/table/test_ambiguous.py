"""Tables that could be misread. Each gives the numbers that were meant, or an error that names the way."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest
from numpy import nan

import neml2
from neml2.io import FileFormatError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def units(dataset):
    return {name: field.attrs.get("units") for name, field in dataset.items()}


def values(dataset):
    return {name: field.values.tolist() for name, field in dataset.items()}


@pytest.mark.parametrize(
    "header",
    [
        "stress (true),stress (engineering)",
        "stress [true],stress [engineering]",
        "stress (min),stress (max)",
        "Load (ch 1),strain (axial)",
        "time (total),u_x(top)",
    ],
)
def test_only_a_unit_leaves_a_name(read, header):
    assert units(read(f"{header}\n1,2\n")) == dict.fromkeys(header.split(","))


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Strain (Extension),Load [cell]\n%,kN", {"Strain (Extension)": "%", "Load [cell]": "kN"}),
        ("stress (true) (MPa),stress (eng) [ksi]", {"stress (true)": "MPa", "stress (eng)": "ksi"}),
        ("k (W/(m K)),K (MPa√m)", {"k": "W/(m K)", "K": "MPa√m"}),
        ("a (micron),N (cycles)", {"a": "micron", "N": "cycles"}),
        ("n [widgets],T (C)", {"n": "widgets", "T": "C"}),
        ("t (sec),s (N/mm2)\ns,MPa", {"t": "s", "s": "MPa"}),
    ],
)
def test_units_beside_other_brackets(read, header, expected):
    assert units(read(f"{header}\n1,2\n")) == expected


@pytest.mark.parametrize("header", ["force (kN),a\nN,mm", "force (%),a\n1,mm"])
def test_two_units_for_one_column_are_refused(read, header):
    with pytest.raises(FileFormatError, match="'force' is in .* by its name.*names="):
        read(f"{header}\n5,2\n")


@pytest.mark.parametrize(
    "text",
    [
        "time,f\n0,1\n1,2\ntime,f\n0,3\n1,4\n",
        "f,Running Time\n1,0.1\n2,1\nf,Running Time\n3,0.2\n4,2\n",
        "strain,f\n0,1\n1,2\nstrain,f\n0,3\n1,4\n",
        "# time f\n0 1\n1 2\n# time f\n0 3\n1 4\n",
        "time,f\n2024-01-02,1\n2024-01-03,2\ntime,f\n2024-01-01,3\n2024-01-02,4\n",
    ],
)
def test_a_header_that_repeats_while_time_starts_again(read, text):
    with pytest.raises(FileFormatError, match="line 5 follows a repeated header.*skiprows= and skipfooter="):
        read(text)
    assert [read(text, **x).f.values.tolist() for x in ({"skipfooter": 3}, {"skiprows": 3})] == [
        [1, 2],
        [3, 4],
    ]


def test_joined_files_that_go_on_or_say_which_is_which_are_one_table(read):
    assert read("time,f\n0,1\n1,2\ntime,f\n1,2\n2,4\n").f.values.tolist() == [1, 2, 2, 4]
    text = "time,bar,f\n0,A,1\n1,A,2\ntime,bar,f\n0,B,3\n1,B,4\n"
    assert read(text, index=["bar", "time"]).f.values.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("title", ["Specimen {}", "Specimen {},,", "Specimen,{},", "# bar {}"])
@pytest.mark.parametrize("label", ["{}", "g{}"])
def test_a_second_titled_specimen(read, title, label):
    blocks = [
        f"{title.format(n)}\nid,a,b\n{label.format(n)},1,2\n{label.format(n + 2)},3,4\n" for n in (1, 2)
    ]
    with pytest.raises(FileFormatError, match="line 5 has another title"):
        read("".join(blocks))


@pytest.mark.parametrize(
    "comments",
    [
        "# strain stress\n# Steel sample\n",
        "# Steel sample\n# strain stress\n",
        "# time stress\n# Time history\n",
    ],
)
def test_two_comments_that_could_be_the_header(read, comments):
    with pytest.raises(FileFormatError, match="lines 1 and 2 could both be the header. Give names="):
        read(comments + "0 5\n1 6\n")
    assert values(read(comments + "0 5\n1 6\n", names=["e", "s"])) == {"e": [0, 1], "s": [5, 6]}


def test_units_tell_a_header_from_another_comment_and_names_settle_a_later_one(read):
    assert units(read("# u (mm) f (kN)\n# Steel sample\n0 5\n1 6\n")) == {"u": "mm", "f": "kN"}
    assert read("# a b\n0 5\n# second step\n1 6\n", names=["a", "b"]).b.values.tolist() == [5, 6]


@pytest.mark.parametrize("footer", ["Total,3", "SUM:,3\nMean,1.5\nSigned", 'Grand total,"3"', "\nSigned,"])
def test_totals_below_rows_that_start_with_text_are_left_out(read, footer):
    with pytest.warns(UserWarning, match="totals or notes are left out"):
        assert values(read(f"phase,a\nfcc,1\nbcc,2\n{footer}\n")) == {"phase": ["fcc", "bcc"], "a": [1, 2]}


def test_a_total_is_left_out_where_all_text_is_quoted(read):
    with pytest.warns(UserWarning, match="'Total'"):
        assert read('"phase","a"\n"fcc",1\n"bcc",2\n"Total",3\n').a.values.tolist() == [1, 2]


def test_a_label_that_may_be_a_summary(read, tmp_path):
    text = "case,a\nnominal,1\nmax,3\nmean,2\n"
    with pytest.raises(FileFormatError, match="line 4, 'mean', may be a row.*skipfooter="):
        read(text)
    assert [read(text, skipfooter=n).a.values.tolist() for n in (0, 1)] == [[1, 3, 2], [1, 3]]
    energy = neml2.Scalar([1, 2, 3], dims="part", coords={"part": ["elastic", "mean", "total"]})
    neml2.save(tmp_path / "a.csv", {"energy": energy})
    assert neml2.read(tmp_path / "a.csv", index="part").energy.sel(part="total").item() == 3


@pytest.mark.parametrize("last", ["ERR,3", "ERR,3\nTotal,6", "\nERR,3", "ERR,3\nERR,4\nERR,5"])
@pytest.mark.parametrize("sep", [",", " "])
def test_a_last_row_with_a_word_for_its_time_is_not_dropped(read, last, sep):
    text = f"time,a\n0,1\n1,2\n{last}\n".replace(",", sep)
    with pytest.raises(FileFormatError, match="on line [45], in column 'time', is not a number.*skipfooter="):
        read(text)
    assert values(read(text, skipfooter=last.count("\n") + 1)) == {"a": [1, 2]}


@pytest.mark.parametrize("index", [False, True])
def test_what_pandas_writes_for_an_array(read, index):
    text = pd.DataFrame([[1.5, 2.5], [3.5, 4.5]]).to_csv(index=index)
    with pytest.raises(FileFormatError, match="skiprows=0"):
        read(text)
    assert read(text, skiprows=0)["1"].values.tolist() == [2.5, 4.5]


@pytest.mark.parametrize(
    "text",
    [
        "time,force\n0,1.5 kN\n1,\n2,-2 kN\n",
        "time;force (kN)\n0;1,5kN\n1;-\n2;-2kN\n",
        "time,force\n0 s,1.5 kN\n1 s,\n2 s,-2 kN\n",
    ],
)
def test_a_unit_in_every_cell(read, text):
    force = read(text, reader=neml2.read).force
    np.testing.assert_allclose(force.to_units("N").to_numpy(), [1500, nan, -2000], rtol=1e-15)


@pytest.mark.parametrize(
    "text", ["time,f\n0,1 kN\n1,500 N\n", "time,f (kN)\n0,\n1,500 N\n", "time,f\n0,1\n1,500 N\n"]
)
def test_cells_in_different_units_are_refused(read, text):
    with pytest.raises(FileFormatError, match="'500 N' on line 3"):
        read(text)


@pytest.mark.parametrize("rows", ["0,#DIV/0!\n1,#DIV/0!\n2,5\n", "0,#DIV/0!\n1,#REF!\n2,5\n3,####\n"])
def test_a_column_that_is_mostly_errors_is_no_text(read, rows):
    with pytest.raises(FileFormatError, match="'#DIV/0!' on line 2"):
        read("time,a\n" + rows)


def test_a_plain_column_beside_one_in_percent_is_kept_apart(read):
    with pytest.warns(UserWarning, match="'u' stay Scalars"):
        assert units(read("u_x (%),u_y,u_z\n1,2,3\n")) == {"u_x": "%", "u_y": None, "u_z": None}


def test_a_file_that_is_cut_in_its_last_number(read):
    text = "time,a\n" + "".join(f"{n},{n + 1:.6e}\n" for n in range(4)) + "4,5.000000e+0"
    with pytest.raises(FileFormatError, match="may be cut short.*skipfooter=1"):
        read(text)
    assert read(text, skipfooter=1).a.values.tolist() == [1, 2, 3, 4]
    assert read(text + "0").a.values.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("fault", ["7,8", "7,8,9,1", "7,True,9", "7,8,9e", '7,"8,9"'])
def test_a_fault_far_below_the_header_is_named_by_its_line(read, fault):
    rows = ['0,"1",2\n\n# note\n', *["4,5,6\n"] * 300_000]
    with pytest.raises(FileFormatError, match=r"line 300005\b"):
        read("".join(["a,b,c\n", *rows, fault, "\n4,5,6\n"]))


def test_a_column_of_true_and_false_is_text_and_an_accent_has_one_spelling(read):
    table = read("a,ok,name\n1,True,\u00e9\n2,False,e\u0301\n")
    assert values(table) == {"a": [1, 2], "ok": ["True", "False"], "name": ["é", "é"]}


def test_a_letter_of_windows_far_below_the_header(read):
    text = "a,note\n" + "1,ok\n" * 300_000 + "2,5 µm off\n"
    assert read(text.encode("cp1252")).note.values[-1] == "5 µm off"


@pytest.mark.parametrize("sep", [",", ";", "\t", " "])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_whatever_the_module_csv_writes_comes_back(read, sep, quoting):
    rng = random.Random(0)
    notes = ["x" + "".join(rng.choices('x,; \n"#1', k=rng.randrange(6))) + "y" for _ in range(500)]
    numbers = [rng.gauss() * 10 ** rng.randrange(-20, 20) for _ in notes]
    file = io.StringIO()
    csv.writer(file, delimiter=sep, quoting=quoting).writerows(
        [("a", "note"), *zip(numbers, notes, strict=True)]
    )
    assert values(read(file.getvalue(), sep=sep)) == {"a": numbers, "note": notes}
