import csv

import numpy as np
import pytest
import torch
import xarray as xr

import neml2
from neml2.types import MRP, R2, SR2, SSR4, WR2, Quaternion, Scalar, Tensor, Vec
from tests.io.files import SYMMETRIC


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.csv"


def rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def test_a_row_for_each_entry_and_a_column_for_each_physical_component(path):
    physical = np.arange(24.0).reshape(2, 2, 6)
    coords = {"time": [0.0, 0.5], "grain": ["a", "b"]}
    fields = {
        "stress": SR2(physical, packing="physical", dims=("time", "grain"), coords=coords),
        "volume": Scalar([0.25, np.nan], dims="grain"),
        "count": Scalar(torch.tensor([[1, 2], [3, 4]]), dims=("grain", "time")),
        "done": Scalar(torch.tensor(True)),
    }
    neml2.save(path, fields)
    header, *body = rows(path)
    assert header == ["time", "grain", *(f"stress_{label}" for label in SYMMETRIC), "volume", "count", "done"]
    assert [row[:2] + row[8:] for row in body] == [
        ["0.0", "a", "0.25", "1", "1"],
        ["0.0", "b", "", "3", "1"],
        ["0.5", "a", "0.25", "2", "1"],
        ["0.5", "b", "", "4", "1"],
    ]
    np.testing.assert_allclose(
        np.array([row[2:8] for row in body], float), physical.reshape(4, 6), rtol=5e-16
    )


def test_a_history_comes_back_exactly(path):
    labels = {"dims": "time", "coords": {"time": np.linspace(0, 1, 7)}}
    shapes = {SR2: (7, 6), R2: (7, 3, 3), Scalar: (7,), Vec: (7, 3), WR2: (7, 3), MRP: (7, 3)}
    fields = {cls.__name__: cls(torch.randn(shape).double(), **labels) for cls, shape in shapes.items()}
    neml2.save(path, fields)
    xr.testing.assert_equal(neml2.open_dataset(path, shear="tensor"), neml2.to_xarray(fields))


def test_a_quaternion_does_not_come_back_as_a_vector(path):
    neml2.save(path, {"q": Quaternion([0.5, 0.5, -0.5, 0.5]), "id": Scalar(torch.tensor(2**60 + 1))})
    back = neml2.read(path).squeeze()
    assert (type(back.q), back.q.data.tolist(), back.id.item()) == (
        Quaternion,
        [0.5, 0.5, -0.5, 0.5],
        2**60 + 1,
    )


@pytest.mark.parametrize("labels", [["007", "1e5"], ["1", "b"], ["1,5", "'2"], ["nan", " 3"]])
def test_text_that_looks_like_numbers_stays_text(path, labels):
    neml2.save(path, {"a": Scalar([1.5, 2.5], dims="case", coords={"case": labels})})
    back = neml2.open_dataset(path)
    assert (back["case"].values.tolist(), back["a"].values.tolist()) == (labels, [1.5, 2.5])


def test_progress(path, capsys):
    pytest.importorskip("tqdm")
    neml2.save(path, {"u": Vec.zeros(5)}, progress=True)
    assert f"{path.name}: 100%" in capsys.readouterr().err


def test_components_are_named_by_label_after_xarray_has_moved_them(path):
    dataset = neml2.to_xarray({"F": R2(torch.arange(9.0).reshape(3, 3))}).transpose().sel(r2_i=["z", "x"])
    neml2.save(path, dataset)
    assert dict(zip(*rows(path), strict=True)) == {
        "F_zx": "6.0",
        "F_zy": "7.0",
        "F_zz": "8.0",
        "F_xx": "0.0",
        "F_xy": "1.0",
        "F_xz": "2.0",
    }


def test_other_bases_and_unlabelled_axes_are_written_by_position(path):
    fields = {"J": Tensor(torch.ones(2, 2), 1, dims=("point", "mode")), "C": SSR4(torch.eye(6).double())}
    neml2.save(path, fields)
    second = dict(zip(rows(path)[0], rows(path)[2], strict=True))
    assert [second[name] for name in ("point", "J_1", "C_xx_xx", "C_xy_xy")] == ["1", "1.0", "1.0", "0.5"]


def test_text_is_never_a_formula_and_comes_back_as_it_was(path):
    texts = ["=1+1", "+1 a", "-x", "@SUM(A1)", " =2", "\t=3", "'=4", "a;=5", 'say "x", y', "two\nlines", "γ"]
    dataset = xr.Dataset(
        {"=cmd": ("case", -np.arange(1.0, 12)), "n": ("case", np.arange(11))}, {"case": texts}
    )
    neml2.save(path, dataset)
    header, *body = rows(path)
    assert header == ["case", "'=cmd", "n"]
    assert [row[0] for row in body] == ["'" + text for text in texts[:7]] + texts[7:]
    assert body[0][1] == "-1.0"
    assert '"a;=5"' in path.read_text(encoding="utf-8")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    back = neml2.open_dataset(path)
    assert back["case"].values.tolist() == texts
    assert back["=cmd"].values.tolist() == dataset["=cmd"].values.tolist()


def test_blocks_join_up(path, monkeypatch):
    monkeypatch.setattr("neml2.io._table._write._CELLS_AT_A_TIME", 10)
    neml2.save(path, {"x": Scalar(torch.arange(21).reshape(3, 7), dims=("a", "b"))})
    assert rows(path)[1:] == [[str(n // 7), str(n % 7), str(n)] for n in range(21)]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"a": Scalar([1], dims="node"), "b": Scalar([1], dims="element")}, "one table.*'a'.*'b'"),
        ({"s": SR2.zeros(), "s_xx": Scalar(1)}, "2 columns would be named 's_xx'"),
        ({"z": Scalar(torch.tensor(1j))}, "complex64"),
    ],
)
def test_what_a_table_cannot_hold_is_refused_and_the_old_file_stays(path, fields, message):
    path.write_text("old")
    with pytest.raises(ValueError, match=message):
        neml2.save(path, fields)
    assert path.read_text() == "old"
