"""What a unit adds to the time of a small operation."""

import sys
import time
import timeit

import torch

from neml2.types import SR2, Scalar, dev, norm

MOST_MICROSECONDS = 2

OPERATIONS = {
    "a + b": lambda a, b, s: a + b,
    "Scalar * SR2": lambda a, b, s: s * a,
    "2.0 * a": lambda a, b, s: 2.0 * a,
    "s ** 2": lambda a, b, s: s**2,
    "s > 0": lambda a, b, s: s > 0,
    "sum": lambda a, b, s: a.sum("point"),
    "isel": lambda a, b, s: a.isel(point=1),
    "dev": lambda a, b, s: dev(a),
    "norm": lambda a, b, s: norm(a),
}


def microseconds(operation, operand_sets, rounds=60, calls=300):
    """The best time for each set of operands, which take turns."""
    timers = [timeit.Timer(lambda x=x: operation(*x), timer=time.process_time) for x in operand_sets]
    times = [[timer.timeit(calls) for timer in timers] for _ in range(rounds)]
    return [1e6 * min(column) / calls for column in zip(*times, strict=True)]


def main():
    torch.set_num_threads(1)
    plain = [cls(torch.rand(8, *cls.BASE_SHAPE).double(), dims="point") for cls in (SR2, SR2, Scalar)]
    stated = [value.quantify("MPa") for value in plain]
    print("| On 8 points | µs without units | more with them |\n|---|---|---|")
    worst = 0
    for name, operation in OPERATIONS.items():
        base, with_units = microseconds(operation, [plain, stated])
        print(f"| `{name}` | {base:.1f} | {with_units - base:.1f} |")
        worst = max(worst, with_units - base)
    return worst > MOST_MICROSECONDS


if __name__ == "__main__":
    sys.exit(main())
