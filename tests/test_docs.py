"""Every example in the README and the docs runs, and prints what it says."""

import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
BESIDE_ARGONNE = ROOT / "docs" / "argonne.md"  # which tests/argonne runs
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text()) and page != BESIDE_ARGONNE
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.filterwarnings("error::neml2.MandelWarning")
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    run_examples(page)


def run_examples(page):
    text, names = page.read_text(), {"__name__": "__main__"}
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(2))
        if block[1] == "python":
            exec(compile("\n" * line + block[2], page, "exec"), names)
            continue
        session, report = doctest.DocTestParser().get_doctest(block[2], names, page.name, str(page), line), []
        assert runner.run(session, out=report.append, clear_globs=False).failed == 0, "".join(report)
        names |= session.globs


def test_ci_runs_the_test_command_of_the_readme():
    commands = [line for line in (ROOT / ".ci" / "run").read_text().splitlines() if "bin/tox" in line]
    assert commands[0] in (ROOT / "README.md").read_text().splitlines()
