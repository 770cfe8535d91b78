"""Peak memory and time of `neml2 convert`, at full size and with a tenth of the steps.

    python tests/benchmarks/convert.py [--gigabytes 2] [--formats exodus netcdf] [--to .nc] [--folder DIR]

The targets: under 1 GB of memory, and ten times the steps in about ten times as long; for a series of VTK
or DAMASK, in no more memory either, to 5%; and under 0.5 GB for `neml2.read` of one field at one time. The
exit status is 1 if one is missed. Each command runs in a fresh process, whose imports count in the memory but
not the time. The NetCDF inputs lack the mesh that `--to .e` and `--to .pvd` need.
The folder needs room for 2.5 times the size. Linux and macOS only.
"""

import argparse
import contextlib
import io
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import netCDF4
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

MEMORY_LIMIT = 1e9
READ_LIMIT = 0.5e9
RATIO_LIMIT = 15
GROWTH_LIMIT = 1.05
COMPONENTS = ("xx", "yy", "zz", "yz", "xz", "xy")
FORMATS = {
    "exodus": "NETCDF3_64BIT_OFFSET",
    "exodus-hdf5": "NETCDF4",
    "netcdf": "NETCDF4",
    "netcdf-classic": "NETCDF3_64BIT_DATA",
}


def step_values(step, field, elements):
    """Numbers that say where they belong, so that a misplaced one shows."""
    return step + np.arange(elements * 6).reshape(elements, 6) / (elements * 6) + 1e6 * field


def write_row_of_cubes(file, blocks):
    nodes = np.arange(4 * blocks[-1].stop + 4)
    file.createDimension("num_nodes", len(nodes))
    for axis, values in zip("xyz", (nodes // 4, (nodes + 1) % 4 // 2, nodes % 4 // 2), strict=True):
        file.createVariable(f"coord{axis}", "f8", "num_nodes")[:] = values
    for number, part in enumerate(blocks, 1):
        dims = f"num_el_in_blk{number}", file.createDimension(f"num_nod_per_el{number}", 8).name
        connectivity = file.createVariable(f"connect{number}", "i4", dims)
        connectivity.elem_type = "HEX8"
        connectivity[:] = 4 * np.arange(part.start, part.stop)[:, None] + [1, 5, 6, 2, 4, 8, 7, 3]


def write_exodus(file, steps, fields, elements):
    from tests.io.files import put_exodus_names

    file.floating_point_word_size = 8
    blocks = [slice(0, elements // 3), slice(elements // 3, elements)]
    sizes = {"time_step": None, "len_name": 33, "num_dim": 3, "num_elem": elements, "num_el_blk": 2}
    sizes |= {f"num_el_in_blk{number}": part.stop - part.start for number, part in enumerate(blocks, 1)}
    for name, size in sizes.items():
        file.createDimension(name, size)
    write_row_of_cubes(file, blocks)
    put_exodus_names(file, "elem", [f"s{field}_{label}" for field in range(fields) for label in COMPONENTS])
    times = file.createVariable("time_whole", "f8", "time_step")
    results = {
        (field, component, block): file.createVariable(
            f"vals_elem_var{6 * field + component + 1}eb{block + 1}",
            "f8",
            ("time_step", f"num_el_in_blk{block + 1}"),
        )
        for field, component, block in np.ndindex(fields, 6, 2)
    }
    for step, field in np.ndindex(steps, fields):
        times[step], values = step, step_values(step, field, elements)
        for component, block in np.ndindex(6, 2):
            results[field, component, block][step] = values[blocks[block], component]


def write_netcdf(file, steps, fields, elements):
    for name, size in {"time": None, "element": elements, "sr2": 6, "letter": 2}.items():
        file.createDimension(name, size)
    file.createVariable("sr2", "S1", ("sr2", "letter"))[:] = np.array(COMPONENTS, "S2")[:, None].view("S1")
    times = file.createVariable("time", "f8", "time")
    results = [file.createVariable(f"s{field}", "f8", ("time", "element", "sr2")) for field in range(fields)]
    for step, field in np.ndindex(steps, fields):
        times[step], results[field][step] = step, step_values(step, field, elements)


def write_pvd(path, steps, fields, elements):
    from tests.io.vtk import files as vtk_files

    grid, files = vtk_files.cubes(elements), {}
    for step in range(steps):
        for field in range(fields):
            grid.cell_data[f"s{field}"] = step_values(step, field, elements)
            vtk_files.name_components(grid, f"s{field}", " ".join(COMPONENTS))
        files[step] = vtk_files.write_xml(
            path.with_name(f"input_{step}.vtu"), grid, EncodeAppendedData=False, CompressorType=0
        )
    vtk_files.write_pvd(path, files)


def write_damask(path, steps, fields, elements):
    from tests.io.damask import files as damask_files

    def outputs(step):
        values = {f"s{field}": step_values(step, field, elements) for field in range(fields)}
        return {phase: {name: x[at::2] for name, x in values.items()} for at, phase in enumerate("AB")}

    damask_files.write_damask(path, [["AB"[cell % 2]] for cell in range(elements)], outputs, range(steps))


SERIES = {"pvd": write_pvd, "damask": write_damask}


def write_input(path, kind, *shape):
    if kind in SERIES:
        SERIES[kind](path, *shape)
        return
    with netCDF4.Dataset(path, "w", format=FORMATS[kind]) as file:
        file.set_fill_off()
        (write_exodus if kind.startswith("exodus") else write_netcdf)(file, *shape)


def run_command(*arguments):
    """Seconds and peak bytes of one command."""
    import neml2.io  # noqa: F401
    from neml2.cli import main

    with contextlib.redirect_stdout(io.StringIO()) as output:
        start = time.perf_counter()
        status = main(list(map(str, arguments)))
        seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"neml2 {arguments[0]} ended with status {status}: {output.getvalue()}")
    return seconds, peak_bytes()


def read_one_step(path):
    from neml2 import read

    start = time.perf_counter()
    read(path, fields="s0", isel={"time": -1})
    return time.perf_counter() - start, peak_bytes()


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def check_output(path, steps, options):
    from neml2 import open_dataset

    for step, field in [(0, 0), (steps // 2, 0), (steps - 1, options.fields - 1)]:
        with open_dataset(path) as dataset:
            found = dataset[f"s{field}"][step].values
        rounding = 1e-15 if path.suffix == ".pvd" else 0
        np.testing.assert_allclose(found, step_values(step, field, options.elements), rtol=rounding)


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(kind, steps, options):
    """Convert a file, check the result, and print a row for each command. Returns their times and peaks."""
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        source, target = Path(folder, "input"), Path(folder, f"output{options.to}")
        in_fresh_process(write_input, source, kind, steps, options.fields, options.elements)
        commands = [("convert", source, target), ("diff", source, target), ("show", source, "--stats")]
        commands = commands if options.all_commands else commands[:1]
        results = {command[0]: in_fresh_process(run_command, *command) for command in commands}
        results["read"] = in_fresh_process(read_one_step, source)
        size = sum(file.stat().st_size for file in Path(folder).glob("input*")) / 1e9
        for name, (seconds, peak) in results.items():
            print(f"{kind:15}{name:9}{steps:6}{size:9.2f}{seconds:9.2f}{peak / 1e9:9.2f}", flush=True)
        in_fresh_process(check_output, target, steps, options)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--gigabytes", type=float, default=2.0, help="size of the larger file")
    parser.add_argument("--formats", nargs="+", choices=[*FORMATS, *SERIES], default=[*FORMATS, *SERIES])
    parser.add_argument("--to", choices=(".nc", ".zarr", ".e", ".pvd"), default=".nc", help="the output")
    parser.add_argument("--fields", type=int, default=20, help="number of SR2 fields")
    parser.add_argument("--elements", type=int, default=20_000)
    parser.add_argument("--all-commands", action="store_true", help="also run diff and show --stats")
    parser.add_argument("--folder", type=Path, help="where to put the files")
    options = parser.parse_args()
    tenth = int(np.ceil(options.gigabytes * 1e9 / (10 * options.fields * options.elements * 6 * 8)))

    print(f"{'format':15}{'command':9}{'steps':>6}{'file GB':>9}{'seconds':>9}{'peak GB':>9}")
    missed = False
    for kind in options.formats:
        small, large = measure(kind, tenth, options), measure(kind, 10 * tenth, options)
        ratio = large["convert"][0] / small["convert"][0]
        met = ratio < RATIO_LIMIT and all(peak < MEMORY_LIMIT for _, peak in large.values())
        met &= large["read"][1] < READ_LIMIT
        growth = large["convert"][1] / small["convert"][1]
        met &= kind not in SERIES or growth < GROWTH_LIMIT
        print(
            f"{kind}: ten times the steps take {ratio:.1f} times as long, and {growth:.2f} times the memory; "
            + ("met" if met else "MISSED")
        )
        missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
