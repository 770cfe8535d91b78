"""Reads files that declare absurd sizes, in a child process with a cap on its memory and its time."""

import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import neml2

ABSURD = (0, -1, 10**12)

_SPARE_BYTES, _SECONDS = 2**30, 20


def assert_each_reads_or_is_refused(paths, original):
    """Each file must read as `original` does, or raise a `FileFormatError` or `MemoryError` that names it.

    `original` is one path, or one for each file. An error may also name another file in the same folder.
    """
    if sys.platform != "linux":
        pytest.skip("the cap on memory needs Linux")
    paths = list(paths)
    originals = original if isinstance(original, list | tuple) else [original] * len(paths)
    cases = [f"{Path(a).absolute()}\t{Path(b).absolute()}" for a, b in zip(paths, originals, strict=True)]
    assert cases
    outcomes = []
    while (rest := cases[len(outcomes) :]) and sum(x.startswith("died") for x in outcomes) < 3:
        child = subprocess.run(
            [sys.executable, "-m", __name__],
            input="\n".join(rest),
            capture_output=True,
            text=True,
            errors="replace",
            cwd=Path(__file__).parents[3],
            check=False,
        )
        outcomes += [line[2:] for line in child.stdout.splitlines() if line.startswith("= ")]
        if child.returncode or len(outcomes) < len(cases):
            outcomes.append(f"died with the status {child.returncode}: {child.stderr[-300:]}")
    faults = [f"{path}: {x}" for path, x in zip([*paths, "the end"], outcomes, strict=False) if x != "sound"]
    assert not faults, "\n".join([f"{len(faults)} of {len(cases)} failed:", *faults])


def _outcome(path, expected):
    try:
        run = neml2.read(path)
        neml2.testing.assert_identical(run, expected)
    except (neml2.FileFormatError, MemoryError) as error:
        return "sound" if str(Path(path).parent) in str(error) else f"names no file: {error!r:.300}"
    except Exception as error:
        return f"{error!r:.300}"
    return "sound" if run.mesh == expected.mesh else "another mesh"


def _main():
    import resource

    warnings.simplefilter("ignore")
    cases = [line.split("\t") for line in sys.stdin.read().splitlines()]
    expected = {original: neml2.read(original) for original in {original for _, original in cases}}
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + _SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for path, original in cases:
        signal.alarm(_SECONDS)  # which ends the process, even within compiled code
        print("\n=", _outcome(path, expected[original]), flush=True)


if __name__ == "__main__":
    _main()
