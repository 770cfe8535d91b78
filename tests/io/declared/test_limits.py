"""Tiny files that declare absurd sizes are refused, by a process that has little memory and time to spare."""

import sys
import zipfile

import netCDF4
import pytest
import torch
import zarr

from tests.io.samples import start_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

# Processor time, unlike the clock's, does not depend on what else the machine is doing.
CAPPED = """
import math, re, resource, sys, time
import dask.array, zarr, neml2.io, neml2.cli
size = 1024 * int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_AS, (size + 10**9, -1))
for call, path in zip(sys.argv[1::2], sys.argv[2::2]):
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(time.process_time()) + 2, -1))
    try:
        eval(call)
        print("accepted", flush=True)
    except (neml2.FileFormatError, MemoryError) as error:
        print(error, flush=True)
"""
OPEN, LOAD = "neml2.open_dataset(path)", "neml2.load(path)"
AUTO = "neml2.open_dataset(path, chunks='auto')"
CONVERT = "neml2.save(path + '.nc', neml2.open_dataset(path))"


def netcdf(sizes, file_format="NETCDF4", **variables):
    def write(path):
        with netCDF4.Dataset(path, "w", format=file_format) as file:
            file.floating_point_word_size = 8
            for dim, size in sizes.items():
                file.createDimension(dim, size)
            for name, (dtype, *dims) in variables.items():
                file.createVariable(name, dtype, dims, chunksizes=[1] * len(dims))

    return write


def exodus(**sizes):
    return netcdf({"num_dim": 3, **sizes}, "NETCDF3_64BIT_DATA")


def store(size, dtype):
    def write(path):
        zarr.create_group(path).create_array("x", shape=[size], chunks=[1], dtype=dtype, dimension_names="i")

    return write


def expanded_steps(path):
    torch.save({"output.x": torch.ones(1, 1).expand(3 * 10**7, 1)}, path)


def far_numbered_object(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("result/data.pkl", b"\x80\x02}r\xff\xff\xff\x7f.")


IN_PROPORTION = "The limit is 512 MiB plus 10,000 times the file's size"
CASES = {
    "blocks": (exodus(num_el_blk=2**40), OPEN, "limit is 1,000,000"),
    "nodal variables": (exodus(num_nod_var=10**8), OPEN, "limit is 100,000"),
    "element variables": (exodus(num_elem_var=10**8), OPEN, "limit is 100,000"),
    "nodes": (exodus(num_nodes=10**8), OPEN, IN_PROPORTION),
    "elements": (exodus(num_el_blk=1, num_el_in_blk1=10**8), OPEN, IN_PROPORTION),
    "long names": (
        netcdf({"num_dim": 3, "n": 1, "len_name": 2**36}, name_nod_var=("S1", "n", "len_name")),
        OPEN,
        IN_PROPORTION,
    ),
    "steps": (expanded_steps, OPEN, IN_PROPORTION),
    "pickle": (far_numbered_object, OPEN, "limit is its own length"),
    "auto chunks": (store(10**14, "f8"), AUTO, "limit is 4,194,304"),
    "auto chunks of bytes": (store(10**14, "i1"), AUTO, "limit is 4,194,304"),
    "conversion": (store(10**14, "f8"), CONVERT, "limit is 4,194,304"),
    "stored chunks": (store(10**7, "f8"), LOAD, IN_PROPORTION),
    "stored chunks in NetCDF": (netcdf({"i": 10**7}, x=("f8", "i")), LOAD, IN_PROPORTION),
    "strings": (netcdf({"i": 2**36}, x=(str, "i")), OPEN, IN_PROPORTION),
    "characters": (netcdf({"i": 2**36, "n": 2}, x=("S1", "i", "n")), OPEN, IN_PROPORTION),
    "strings in Zarr": (store(2**36, str), OPEN, IN_PROPORTION),
    "labels": (netcdf({"i": 10**8}, i=("f8", "i")), OPEN, IN_PROPORTION),
    "fields beyond the process's limit": (netcdf({"i": 2 * 10**8}, x=("f8", "i")), LOAD, "GB are available"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    arguments = []
    for write, call, _ in CASES.values():
        write(path := tmp_path_factory.mktemp("absurd") / "file.bin")
        arguments += [call, path]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MALLOC_ARENA_MAX", "1")  # else each thread reserves addresses that count as memory
        lines = start_python(CAPPED, *arguments).communicate()[0].splitlines()
    return dict(zip(CASES, lines, strict=False))


@pytest.mark.parametrize("case", CASES)
def test_an_absurd_size_is_refused_and_the_limit_named(messages, case):
    assert CASES[case][2] in messages.get(case, "the process ended before it answered")
