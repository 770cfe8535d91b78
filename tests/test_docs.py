"""Every example in the README and the docs runs, and prints what it says."""

import re
import shutil
import sys

import pytest

from tests.pages import BLOCK, ROOT, run_blocks

BESIDE_ARGONNE = ROOT / "docs" / "argonne.md"  # which tests/argonne runs
DAMASK = ROOT / "docs" / "damask.md"  # which needs a real result
PAGES = [
    page
    for page in sorted(ROOT.glob("docs/**/*.md"))
    if BLOCK.search(page.read_text()) and page not in (BESIDE_ARGONNE, DAMASK)
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT / "docs")))
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    run_examples(page)


def test_the_example_of_damask_runs_on_a_real_result(shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(shared_data / "damask" / "twophase.hdf5", "twophase.hdf5")
    run_examples(DAMASK)


def run_examples(page):
    for _ in run_blocks(page):
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")


def test_no_step_of_the_tutorial_or_a_how_to_needs_the_storage():
    docs = ROOT / "docs"
    for page in [
        docs / "tutorial.md",
        docs / "solver-files.md",
        docs / "calibration.md",
        *docs.glob("how-to/*.md"),
    ]:
        for block in BLOCK.finditer(page.read_text()):
            assert not re.search(r"\.data\b|reshape|squeeze|sqrt\(2", block[2]), page


def test_the_api_page_lists_the_verbs_that_fields_forward():
    forwarded = re.findall(
        r"^    (\w+) = \w+\(Value\.", (ROOT / "neml2/_fields/_fields.py").read_text(), re.M
    )
    rows = re.findall(r"^\|.*", (ROOT / "docs/api/fields.md").read_text(), re.M)
    assert sorted(re.findall(r"`(\w+)`", "".join(rows))) == sorted(forwarded)


def test_ci_runs_the_test_command_of_the_readme():
    commands = [line for line in (ROOT / ".ci" / "run").read_text().splitlines() if "bin/tox" in line]
    assert commands[0] in (ROOT / "README.md").read_text().splitlines()
