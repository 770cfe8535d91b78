"""Writers that are killed or run out of disk. It runs as a process of its own, and forks one per trial."""

import os
import random
import resource
import signal
import sys
import time
from pathlib import Path

import torch

import neml2
from neml2.types import SR2, Scalar


def fields(number):
    """Fields in which every entry says which step or save it belongs to."""
    return {"s": SR2(torch.full((4000, 6), number, dtype=torch.float64), dims="point"), "x": Scalar(number)}


def record_forever(path, acknowledge):
    with neml2.Recorder(path, mode="a", packing="mandel") as recorder:
        while True:
            number = int(recorder.last_label or 0) + 1
            recorder.append(number, fields(number))
            acknowledge(number)


def restart_forever(path, acknowledge):
    for number in range(1, 10**6):
        with neml2.Recorder(path, packing="mandel") as recorder:
            recorder.append(number, fields(number))
            acknowledge(number)


def save_forever(path, acknowledge):
    for number in range(1, 10**6):
        neml2.save(path, fields(number), packing="mandel")
        acknowledge(number)


def numbers_in(path):
    """The numbers of the steps in a file, each of which must be whole."""
    found = neml2.load(path)
    steps = found["x"].data.reshape(-1)
    assert torch.equal(found["s"].data.reshape(len(steps), -1), steps[:, None].expand(-1, 24_000))
    assert found["x"].coords.get("time", steps).tolist() == steps.tolist()
    return [int(number) for number in steps]


def kill(writer, path, delay):
    """Kill a writer `delay` seconds after its first success, and return the last number it acknowledged."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            writer(path, lambda number: os.write(writing, b"%d\n" % number))
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading) as acknowledged:
        first = acknowledged.readline()
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        return int([first, *acknowledged][-1])


def kill_trials(folder, count):
    torch.set_num_threads(1)
    delays = random.Random(0)
    for trial in range(count):
        writer = [record_forever, save_forever, record_forever, restart_forever][trial % 4]
        path = Path(folder, f"{writer.__name__}_{trial // 8}.nc")
        last = kill(writer, path, delays.uniform(0, 0.05))
        found = numbers_in(path)
        assert found[-1] in (last, last + 1), (trial, last, found)
        if writer is record_forever:
            assert found == list(range(1, len(found) + 1)), (trial, found)
        print("survived", flush=True)


def full_disk_trials(folder):
    """The system refuses to let files grow, as a full disk does."""
    sys.dont_write_bytecode = True  # Python would keep what it had cut short
    saved, recorded = Path(folder, "saved.nc"), Path(folder, "recorded.nc")
    neml2.save(saved, fields(1), packing="mandel")
    recorder = neml2.Recorder(recorded, packing="mandel")
    recorder.append(1, fields(1))
    before = recorded.read_bytes()
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    noise = {"noise": Scalar(torch.rand(100_000))}
    for limit in (0, 100, 5000, len(before) + 1000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, unlimited[1]))
        for write in (
            lambda: neml2.save(saved, noise),
            lambda: neml2.save(saved, noise, compression=True),
            lambda: neml2.save(saved.with_suffix(".zarr"), noise),
            lambda: neml2.Recorder(saved).append(1, noise),
            lambda: recorder.append(2, fields(2)),
        ):
            try:
                write()
            except OSError as error:
                print(error, flush=True)
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        assert numbers_in(saved) == [1]
        assert recorded.read_bytes() == before
    recorder.append(2, fields(2))
    assert numbers_in(recorded) == [1, 2]
