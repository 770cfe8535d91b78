import numpy as np
import pytest
import torch
from numpy import nan

import neml2
from neml2.io import FileFormatError
from neml2.testing import assert_allclose
from neml2.types import MRP, R2, SR2, SSR4, WR2, MillerIndex, Quaternion, Scalar, Vec

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_a_table_that_we_wrote_comes_back_whole(tmp_path):
    coords = {
        "time": [0.0, 2.0],
        "grain": [7, 3, 5],
        "slip": ["b", "304"],
        "phase": ("grain", ["x", "y", "x"]),
    }
    axes = {"dims": ("time", "grain", "slip"), "coords": coords, "sub_batch_ndim": 1}
    types = (Scalar, Vec, SR2, WR2, R2, MRP, Quaternion, MillerIndex, SSR4)
    run = neml2.Fields(
        {cls.__name__: cls(torch.randn(2, 3, 2, *cls.BASE_SHAPE).double(), **axes) for cls in types}
    )
    neml2.save(tmp_path / "run.csv", run)
    back = neml2.read(tmp_path / "run.csv", {"slip": "sub"}, index=axes["dims"], shear="tensor")
    assert list(back) == list(run)
    assert_allclose(back, run, rtol=1e-15, atol=0)
    np.testing.assert_equal(dict(back.coords), dict(run.coords))
    assert (back.coords["time"].dtype, back.coords["grain"].dtype) == (np.float64, np.int64)


def test_labels_that_could_be_gaps_and_names_with_capitals_come_back(tmp_path):
    coords = {"Time": [0, 1], "Coating": ["NA", "none"]}
    neml2.save(tmp_path / "a.csv", {"Stress": Scalar([[1, 2], [3, 4]], dims=tuple(coords), coords=coords)})
    back = neml2.read(tmp_path / "a.csv", index=list(coords))
    assert back.Stress.sel(Time=1, Coating="NA").item() == 3


@pytest.mark.parametrize("fourth", ["v_w", "v_q"])
def test_a_vector_and_one_more_number_make_no_quaternion(tmp_path, fourth):
    with pytest.warns(UserWarning, match=f"beside '{fourth}'.*not be read back as a Vec"):
        neml2.save(tmp_path / "a.csv", {"v": Vec([1, 2, 3]), fourth: Scalar(4)})
    back = {name: field.item() for name, field in neml2.read(tmp_path / "a.csv").items()}
    assert back == {"v_x": 1, "v_y": 2, "v_z": 3, fourth: 4}


def test_rows_in_any_order_give_rising_labels_and_gaps_are_nan(read):
    table = read("id,Time (s),a\n2,0,1\n2,2,2\n1,1,3\n1,0,4\n", reader=neml2.read, index=["time", "id"])
    assert (table.coords["time"].tolist(), table.coords["id"].tolist()) == ([0, 1, 2], [1, 2])
    np.testing.assert_array_equal(table.a.data, [[4, 1], [3, nan], [nan, 2]])
    assert table.time.attrs == {"units": "s"}


def test_the_axes_are_in_the_order_of_index(read):
    table = read("e,p,a\n9,1,1\n9,2,2\n4,1,3\n4,2,4\n", index=["p", "e"])
    assert (table["a"].values.tolist(), table["e"].values.tolist()) == ([[1, 3], [2, 4]], [9, 4])


def test_time_is_a_field_unless_it_is_in_index(read):
    table = read("id,time\n5,0.5\n3,1.5\n", reader=neml2.read, index="id")
    assert table["time"].sel(id=3).item() == 1.5


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,1,5\n1,2,6\n1,1,7\n", "lines 2 and 4 both have e=1, p=1"),
        ("1,1,5\n1,,6\n", "line 3 has no 'p'"),
        ("1,A,5\n1,,6\n", "line 3 has no 'p'"),
        (f"1,1,{2**53 + 1}\n2,2,6\n", "too long for float64"),
    ],
)
def test_rows_that_make_no_grid_are_refused(read, rows, message):
    with pytest.raises(FileFormatError, match=message):
        read("e,p,a\n" + rows, index=["e", "p"])


def test_measurements_taken_for_labels_are_refused_before_they_fill_memory(read):
    with pytest.raises(MemoryError, match=r"shape \(2000, 2000, 2000\)"):
        read("a,b,c,d\n" + "".join(f"{n},{n},{n},1\n" for n in range(2000)), index=["a", "b", "c"])


@pytest.mark.parametrize(("megabytes", "last"), [(50, "1"), (500, "x" * 100)])
def test_a_sparse_grid_that_does_not_fit_is_refused(read, monkeypatch, megabytes, last):
    monkeypatch.setattr("neml2._resources.available_memory", lambda: megabytes * 10**6)
    rows = [f"{n // 2},{(n + 1) // 2},{last}{n}\n" for n in range(4000)]
    with pytest.raises(MemoryError, match=r"4,000 rows over .*\(2000, 2001\).*fewer columns"):
        read("e,p,a\n" + "".join(rows), index=["e", "p"])


def test_abaqus_points(shared_data):
    table = neml2.read(shared_data / "fields/abaqus_points.csv", index=["element_id", "ipoint_id"])
    assert table.S.dims == ("element_id", "ipoint_id", "sr2")
    expected = [-29.7282772064, 1.2370892763, 0.4508533180, 0.0502959788, -1.3946965933, -2.0409243107]
    np.testing.assert_allclose(table.S.sel(element_id=1, ipoint_id=1).to_voigt(), expected, rtol=1e-9)
