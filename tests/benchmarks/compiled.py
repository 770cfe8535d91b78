"""Functions of a large field, eager and under `torch.compile`, against a copy of the same bytes.

The copy reads and writes as many bytes in all as the function must. Times are the best processor times of
shuffled turns, on one thread. Needs glibc and a C++ compiler.
"""

import argparse
import random
import statistics
import sys
import time
import timeit
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import torch
from derivatives import keep_freed_memory
from operation_cases import inputs

from neml2._core import values_in
from neml2.types import Value
from tests.types.functions.catalogue import CASES, PUBLIC

AVERAGED = [
    *("dev(a)", "von_mises(a)", "det(F)", "euler_rodrigues(p)", "compose(p, q)", "rotate(a, R)", "inv(F)"),
    "principal_values(a)",
]


def of_expression(expression, names):
    used = [name for name in compile(expression, "", "eval").co_names if isinstance(names.get(name), Value)]
    return expression, eval(f"lambda {', '.join(used)}: {expression}", names), [names[x] for x in used]


def every_function(points):
    """The first overload of each function that the shared tests drive without a recipe."""
    for case in {case.name: case for case in reversed(CASES) if case.function in PUBLIC.values()}.values():
        yield str(case), case.function, case.operands(points)


def contenders(function, operands):
    """Calls that evaluate the function eagerly, evaluate it compiled, and copy as many bytes."""
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, dynamic=False)
    results, twins = [[x.data for x in values_in([f(*operands)])] for f in (function, compiled)]
    torch.testing.assert_close(twins, results, rtol=1e-9, atol=1e-11)
    nbytes = sum(data.nbytes for data in [*[value.data for value in operands], *results])
    source = torch.ones(nbytes // 16, dtype=torch.float64)
    return {
        "eager": lambda: function(*operands),
        "compiled": lambda: compiled(*operands),
        "copy": source.clone,
    }


def best_seconds(calls, rounds):
    times = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in random.sample(list(calls.items()), len(calls)):
            # Later calls find their operands in the cache, which helps the copy most.
            times[name] += timeit.repeat(call, timer=time.process_time, repeat=3, number=1)
    return [min(each) for each in times.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("expressions", nargs="*", default=AVERAGED, help="in the names of operation_cases")
    parser.add_argument("--every", action="store_true", help="take every function instead, in ten minutes")
    parser.add_argument("--points", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    random.seed(0)
    names, ratios = inputs("named", options.points), []
    print(
        "| | Eager ms | Compiled ms | Eager / copy | Compiled / copy | Compiled / eager |\n"
        + "|---" * 6
        + "|"
    )
    chosen = [of_expression(expression, names) for expression in options.expressions]
    for expression, function, operands in every_function(options.points) if options.every else chosen:
        eager, compiled, copy = best_seconds(contenders(function, operands), options.rounds)
        ratios.append((eager / copy, compiled / copy, compiled / eager))
        print(
            f"| `{expression}` | {1e3 * eager:.2f} | {1e3 * compiled:.2f} | {shown(*ratios[-1])} |",
            flush=True,
        )
    print(f"| geometric mean | | | {shown(*map(statistics.geometric_mean, zip(*ratios, strict=True)))} |")


def shown(eager, compiled, gain):
    return f"{eager:.1f} | {compiled:.1f} | {gain:.2f}"


if __name__ == "__main__":
    main()
