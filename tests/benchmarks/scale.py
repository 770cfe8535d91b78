"""A stress file larger than memory, taken to von Mises and principal values on disk from lazy fields.

python tests/benchmarks/scale.py --gigabytes 8 [--workers 2] [--output zarr]

Memory is that of this process and all its workers together, imports included. A sample of the result is
checked against numpy.
"""

import argparse
import contextlib
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import dask.array
import numpy as np
import psutil
import torch
import xarray as xr
from distributed import Client, LocalCluster

import neml2
from neml2.types import principal_values, von_mises

STEPS = 100
COMPONENTS = ["xx", "yy", "zz", "yz", "xz", "xy"]


def invariants(fields):
    return {"mises": von_mises(fields["stress"]), "principal_stress": principal_values(fields["stress"])}


def write_input(path, points):
    data = dask.array.random.default_rng(0).random((STEPS, points, 6), chunks=(1, 100_000, 6))
    coords = {"time": np.linspace(0, 1, STEPS), "sr2": COMPONENTS}
    neml2.save(path, xr.Dataset({"stress": (("time", "point", "sr2"), data)}, coords))


def check(source, result, points):
    sample = {"time": [0, STEPS // 2, -1], "point": np.linspace(0, points - 1, 50).astype(int)}
    with neml2.open_dataset(source) as inputs, neml2.open_dataset(result) as outputs:
        matrices = inputs["stress"].isel(sample).values[..., [[0, 5, 4], [5, 1, 3], [4, 3, 2]]]
        found = outputs.isel(sample).compute()
    principal = np.linalg.eigvalsh(matrices)[..., ::-1]
    np.testing.assert_allclose(found["principal_stress"], principal, atol=1e-11)
    np.testing.assert_allclose(found["mises"], np.sqrt(4.5) * principal.std(-1), atol=1e-11)


@contextlib.contextmanager
def watched_memory():
    """A list that receives the total resident memory, twenty times a second."""
    totals, done, me = [], threading.Event(), psutil.Process()

    def watch():
        while True:
            with contextlib.suppress(psutil.NoSuchProcess):
                totals.append(sum(p.memory_info().rss for p in [me, *me.children(recursive=True)]))
            if done.wait(0.05):
                return

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield totals
    finally:
        done.set()
        thread.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, default=8)
    parser.add_argument("--workers", type=int, default=0, help="processes of a local cluster; 0 for threads")
    parser.add_argument("--output", choices=["nc", "zarr"], default="nc")
    parser.add_argument("--folder", help="where the files go; by default the temporary folder")
    arguments = parser.parse_args()
    points = int(arguments.gigabytes * 1e9 / (STEPS * 48))
    torch.set_num_threads(1)  # Dask's threads already fill the cores
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=arguments.folder)))
        source, result = folder / "stress.nc", folder / f"invariants.{arguments.output}"
        write_input(source, points)
        if arguments.workers:
            # As docs/lazy.md advises; by default a worker gives back and refetches every temporary's pages.
            dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
            cluster = LocalCluster(
                n_workers=arguments.workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            )
            stack.enter_context(Client(stack.enter_context(cluster)))
        start = time.perf_counter()
        with watched_memory() as totals:
            neml2.save(result, invariants(neml2.read(source, chunks="auto")))
        seconds = time.perf_counter() - start
        check(source, result, points)
    print(f"{arguments.gigabytes} GB in {seconds:.1f} s, {arguments.gigabytes * 1e3 / seconds:.0f} MB/s")
    print(f"peak memory {max(totals) / 1e9:.2f} GB, of which {totals[0] / 1e9:.2f} GB before the work began")


if __name__ == "__main__":
    main()
