"""`read`: one file, a part of it, and many."""

import netCDF4
import numpy as np
import pytest
import xarray as xr

import neml2
from neml2 import AxisError, Fields, Scalar
from neml2.io._exodus import _read as _exodus
from neml2.testing import assert_identical
from neml2.types import von_mises
from tests.fields.twins import twins
from tests.io.files import SYMMETRIC, full, mises, write_exodus


def exodus(path, times=(0.0, 0.5, 1.0), scale=1.0):
    """Five elements in two blocks. Each number spells its component, time and element."""
    numbers = scale * (100 * np.asarray(times)[:, None] + np.arange(5))
    element = {f"stress_{ij}": np.split(1000 * n + numbers, [2], 1) for n, ij in enumerate(SYMMETRIC)}
    ids = [50, 10, 30, 20, 40]
    nodal = {"temp": numbers[:, :4]}
    return write_exodus(
        path, times=times, blocks=((1, 2), (7, 3)), element=element, nodal=nodal, element_ids=ids
    )


def test_it_gives_what_load_does_with_names_and_attrs(tmp_path):
    path = exodus(tmp_path / "a.e")
    run, fields = neml2.read(path, roles={"node": "sub"}), neml2.load(path, roles={"node": "sub"})
    assert (type(run), type(fields), run.attrs) == (Fields, dict, {"title": "test"})
    assert (run.stress.name, fields["stress"].name) == ("stress", "stress")
    assert_identical(run, fields)


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_attrs_are_saved(tmp_path, name):
    run = twins()[0].assign_attrs(solver={"steps": [1, 2]}, note="<b>µ</b>")
    neml2.save(tmp_path / name, run, packing="mandel")
    assert neml2.read(tmp_path / name).attrs == run.attrs
    assert_identical(neml2.read(tmp_path / name), run)


@pytest.mark.filterwarnings("error")
def test_text_columns_become_coordinates(tmp_path):
    (tmp_path / "a.csv").write_text("specimen;grade;load [kN]\nA1;iron;1,5\nB2;tin;2,5\nC3;iron;4,5\n")
    table = neml2.read(tmp_path / "a.csv", sep=";")
    assert list(table) == ["load"]
    assert table.groupby("grade").mean().load.to_pandas().to_dict() == {"iron": 3, "tin": 2.5}
    neml2.save(tmp_path / "b.csv", table)
    assert neml2.read(tmp_path / "b.csv").sel(specimen="B2").load.item() == 2.5


@pytest.mark.parametrize(
    "part",
    [
        {"fields": ["disp", "volume"]},
        {"fields": "stress", "isel": {"time": -1}},
        {"isel": {"time": slice(None, None, -2), "slip": [2, 0, 2]}},
        {"isel": {"grain": []}},
        {"sel": {"phase": "fcc", "node": "c"}},
        {"sel": {"block": 2}, "fields": ["rate"], "isel": {"time": [1]}},
        {"sel": {"grain": slice(12, 14)}, "fields": ["energy"]},
        {"sel": {"time": 2.0}, "method": "nearest"},
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_a_part_is_that_of_the_whole(tmp_path, name, part):
    neml2.save(tmp_path / name, twins()[0])
    whole = neml2.read(tmp_path / name).isel(part.get("isel")).sel(part.get("sel"), method=part.get("method"))
    names = part.get("fields", list(whole))
    assert_identical(neml2.read(tmp_path / name, **part), whole[[names] if isinstance(names, str) else names])


def test_a_part_beside_an_unnamed_axis(tmp_path):
    neml2.save(tmp_path / "a.nc", {"a": Scalar([1, 2], dims="time"), "b": Scalar([1, 2, 3])})
    assert neml2.read(tmp_path / "a.nc", isel={"time": 1}).a.item() == 2


def test_only_the_part_is_read(tmp_path, monkeypatch):
    path, read, sizes = exodus(tmp_path / "a.e"), _exodus._read_extent, []
    monkeypatch.setattr(
        _exodus, "_read_extent", lambda *args, out: sizes.append(out.size) or read(*args, out)
    )
    run = neml2.read(path, fields=["stress"], sel={"time": 0.1 * 3 + 0.2, "element": [40, 10]})
    np.testing.assert_allclose(run.stress.component("xy").data, [5054, 5051])
    assert sum(sizes) == 12


def test_files_stack_in_the_order_of_their_numbers(tmp_path):
    folder = tmp_path / "[draft]"
    for number in (10, 2, 1):
        (folder / f"run{number}").mkdir(parents=True)
        exodus(folder / f"run{number}" / "out.e", scale=number)
    for paths in (folder / "run*" / "out.e", (folder / f"run{n}/out.e" for n in (1, 2, 10))):
        runs = neml2.read(paths, along="run", isel={"time": 0})
        assert (
            runs.coords["run"].tolist()
            == runs.coords["file"].tolist()
            == [f"run{n}/out.e" for n in (1, 2, 10)]
        )
        means = runs.groupby("block").mean().stress.component("xx")
        assert means.transpose("run", "block").data.tolist() == [[0.5, 3], [1, 6], [5, 30]]
    listed = neml2.read(
        [folder / "run2/out.e", folder / "run1/out.e"], along={"rate": ([2, 1], {"units": "1/s"})}
    )
    assert listed.temp.sel(rate=2, time=1).data.tolist() == [200, 202, 204, 206]
    assert (listed["rate"].attrs, listed.attrs) == ({"units": "1/s"}, {"title": "test"})


def test_labels_never_land_on_files_whose_order_is_in_doubt(tmp_path):
    rates = [1e-5, 0.01, 0.05, 0.1, 0.25]
    paths = [tmp_path / f"rate{rate}.nc" for rate in rates]
    for path, rate in zip(paths, rates, strict=True):
        neml2.save(path, {"x": Scalar(rate)})
    assert neml2.read(tmp_path / "rate*.nc", along={"rate": rates}).x.data.tolist() == rates
    assert neml2.read(reversed(paths), along="run").x.data.tolist() == rates[::-1]
    with pytest.raises(ValueError, match="order of the files is in doubt"):
        neml2.read(tmp_path / "rate*.nc", along={"case": list("abcde")})
    with pytest.raises(TypeError, match="a set of files has no order"):
        neml2.read(set(paths), along="run")


def test_snapshots_bring_their_times(tmp_path):
    for number, time in enumerate([0.5, 2.0]):
        snapshot = xr.Dataset({"x": 10 * time}, {"time": ((), time, {"units": "s"})})
        neml2.save(tmp_path / f"{number}.nc", snapshot)
    run = neml2.read(tmp_path / "*.nc", along="time")
    assert (run.x.to_pandas().to_dict(), run.time.attrs) == ({0.5: 5, 2: 20}, {"units": "s"})


def test_files_continue_an_axis(tmp_path):
    exodus(tmp_path / "a1.e", times=(0, 1))
    exodus(tmp_path / "a2.e", times=(2, 3, 4))
    run = neml2.read(tmp_path / "a?.e", along="time")
    assert_identical(run.drop_vars("file"), neml2.read(exodus(tmp_path / "whole.e", times=range(5))))
    assert run.coords["file"].tolist() == ["a1.e"] * 2 + ["a2.e"] * 3
    assert neml2.read(tmp_path / "a?.e", along="time", sel={"time": 3, "node": 1}).temp.item() == 300


def test_curves_of_different_lengths_are_padded_when_asked(tmp_path):
    (tmp_path / "a.csv").write_text("strain,stress\n0,0\n1,20\n")
    (tmp_path / "b.csv").write_text("strain,stress\n0,0\n1,30\n2,60\n")
    with pytest.raises(AxisError, match=r"'row' has size 2 in a\.csv and size 3 in b\.csv.*join='outer'"):
        neml2.read(tmp_path / "*.csv", along="test")
    tests = neml2.read(tmp_path / "*.csv", along="test", join="outer")
    np.testing.assert_allclose(
        tests.polyfit("row", 1, over="strain", skipna=True).stress.sel(degree=1), [20, 30]
    )


def test_an_existing_path_is_no_pattern(tmp_path):
    for name, number in [("a[1].nc", 5), ("a1.nc", 6)]:
        neml2.save(tmp_path / name, {"x": Scalar(number)})
    assert neml2.read(tmp_path / "a[1].nc").x.item() == 5


@pytest.mark.parametrize(
    ("path", "options", "error", "text"),
    [
        ("b*.e", {}, FileNotFoundError, "none matches"),
        ("a*.e", {}, ValueError, "along='run'"),
        ("a*.e", {"along": {"rate": [1, 2, 3]}, "join": "inner"}, AxisError, "size 2 but 3 labels"),
        ("a*.e", {"along": "run", "sel": {"time": 1}}, KeyError, "a2.e"),
        ("a*.e", {"along": "run"}, AxisError, "has the label 1.0 in a1.e where a2.e has 2.0"),
        ("a1.e", {"fields": ["strss"]}, KeyError, "The closest: 'stress'"),
        ("a1.e", {"sel": {"tim": 1}}, AxisError, "The closest: 'time'"),
        ("a1.e", {"sel": {"time": 0.7}}, KeyError, "The closest is 1.0"),
        ("a1.e", {"sep": ";"}, TypeError, "does not apply"),
        ("a1.e", {"chunks": 0}, ValueError, "a positive size"),
    ],
)
def test_mistakes(tmp_path, path, options, error, text):
    exodus(tmp_path / "a1.e", times=(0, 1))
    exodus(tmp_path / "a2.e", times=(0, 2))
    with pytest.raises(error) as caught:
        neml2.read(tmp_path / path, **options)
    assert text in str(caught.value)


def test_the_peak_of_a_real_run(shared_data):
    path = shared_data / "fields" / "poly8_sym6.e"
    with netCDF4.Dataset(path) as file:
        names = netCDF4.chartostring(file["name_elem_var"][:]).tolist()
        blocks = range(1, len(file["eb_prop1"]) + 1)
        numbers = [
            names.index(f"stress_{ij}" if f"stress_{ij}" in names else "stress_zx") + 1 for ij in SYMMETRIC
        ]
        stress = np.stack(
            [np.hstack([file[f"vals_elem_var{n}eb{b}"][:] for b in blocks]) for n in numbers], -1
        )
        step, element = np.unravel_index(mises(full(stress)).argmax(), stress.shape[:2])
        time = file["time_whole"][step]
    run = neml2.read(path)
    peak = von_mises(run.stress).idxmax(...)
    assert (peak["time"].item(), peak["element"].item()) == (time, run.coords["element"][element])
    np.testing.assert_allclose(run.sel(peak).stress.to_numpy(), stress[step, element])


@pytest.mark.parametrize(
    ("names", "labels", "is_matched"),
    [
        (["T-40", "T-20", "T20", "T100"], [-40, -20, 20, 100], True),
        (["T-40", "T-20"], [-40, -20], True),
        (["r0p25", "r0p5"], [0.25, 0.5], True),
        (["run-1", "run-2"], [0.1, 7], True),
        (["al", "steel"], ["al", "steel"], True),
        (["T-40", "T-20", "T20"], [233, 253, 293], False),
        (["r0p25", "r0p5"], [25, 50], False),
        (["T100", "T20"], [100, 20], False),
        (["steel", "al"], ["steel", "al"], False),
    ],
)
def test_labels_meet_the_files_that_they_name_or_are_refused(tmp_path, names, labels, is_matched):
    for number, name in enumerate(names):
        neml2.save(tmp_path / f"{name}.nc", {"number": Scalar(number)})
    if is_matched:
        assert neml2.read(tmp_path / "*.nc", along={"T": labels}).number.data.tolist() == [*range(len(names))]
    else:
        with pytest.raises(ValueError, match="order of the files is in doubt"):
            neml2.read(tmp_path / "*.nc", along={"T": labels})
