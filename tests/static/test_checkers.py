"""What users' type checkers make of the package."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

USAGE = Path(__file__).with_name("usage.py")
ROOT = USAGE.parents[2]
REFUSED = {
    number for number, line in enumerate(USAGE.read_text().splitlines(), 1) if line.endswith("# refused")
}


def run(*command):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_mypy():
    # Without our own settings, and silent about the package itself, as it is about one that is installed.
    options = ["--strict", "--config-file=", "--follow-imports=silent", "--cache-dir=.mypy_cache/usage"]
    report = run(sys.executable, "-m", "mypy", *options, USAGE).stdout
    assert {int(line) for line in re.findall(r"usage\.py:(\d+): error", report)} == REFUSED, report


def test_pyright():
    npx = shutil.which("npx")
    if npx is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pyright needs Node.js")
    result = run(npx, "--yes", "pyright@1.1.414", "--outputjson", "--pythonpath", sys.executable, USAGE)
    assert result.stdout, result.stderr
    errors = [
        found for found in json.loads(result.stdout)["generalDiagnostics"] if found["severity"] == "error"
    ]
    assert {error["range"]["start"]["line"] + 1 for error in errors} == REFUSED, errors
