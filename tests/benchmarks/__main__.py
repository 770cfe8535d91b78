"""`python tests/benchmarks` runs every benchmark at its full size. Each script also runs alone."""

import subprocess
import sys
from pathlib import Path

statuses = []
for name in (
    "operations",
    "compiled",
    "units",
    "derivatives",
    "finite_strain",
    "mesh",
    "viewer",
    "files",
    "tables",
    "lookups",
    "growth",
    "convert",
    "scale",
    "job",
):
    print(f"\n## {name}\n", flush=True)
    statuses.append(subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")]).returncode)
sys.exit(any(statuses))
