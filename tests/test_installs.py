"""Each way to install the package, where Argonne's is absent. `tests/argonne` has the cases beside it."""

from tests.display.browsing import Viewer
from tests.environments import ROOT, Environment, build_wheel, copy_of_the_project, run
from tests.static.checkers import check_with_mypy, check_with_pyright

# The example runs under each name in turn, with a different name first for each kind of install.
# It stops after its first 40 steps here, and `test_polycrystal.py` runs them all.
EXAMPLE = """
import os, runpy, sys
for name in {names}:
    with open("example.py", "w") as file:
        text = open({example!r}).read().replace("import neml2\\n", f"import {{name}} as neml2\\n")
        text = text.replace("substeps=80", "substeps=1").replace("/ substeps", "/ 80")
        file.write(text.replace("from neml2", f"from {{name}}"))
    runpy.run_path("example.py", run_name="__main__")
    os.replace("polycrystal.nc", name + ".nc")
assert sys.modules["neml2.types"].SR2 is sys.modules["neml2_named.types"].SR2
print(sys.modules["neml2"].__file__)
"""


def run_the_example(environment, *names):
    """Gives the file that the package was imported from."""
    report = environment.python(
        EXAMPLE.format(names=names, example=str(ROOT / "examples" / "polycrystal.py"))
    )
    environment.run("neml2", "diff", "neml2.nc", "neml2_named.nc")
    return report.splitlines()[-1]


def check_the_viewer(environment, browser):
    """The README's example writes a page that finds the README's peak."""
    environment.run("python", ROOT / "examples" / "first_look.py")
    page = browser.new_page(offline=True)
    page.goto((environment.folder / "plate.html").as_uri())
    (viewer := Viewer(page)).click("#peak")
    assert viewer.code() == "von_mises(run['stress']).sel(time=4, element=257)"


def test_a_wheel(tmp_path, request):
    environment = Environment(tmp_path).install(build_wheel(tmp_path / "build"))
    assert run_the_example(environment, "neml2", "neml2_named").startswith(str(environment.packages))
    assert environment.run("python", "-m", "neml2", "--version").startswith("neml2-named")
    check_with_mypy(environment)
    check_with_pyright(environment)
    check_the_viewer(environment, request.getfixturevalue("browser"))


def test_a_git_url(tmp_path, request):
    clone = copy_of_the_project(tmp_path / "clone")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message=test"]):
        run(*git, *command, cwd=clone)
    environment = Environment(tmp_path).install(f"git+{clone.as_uri()}")
    assert run_the_example(environment, "neml2_named", "neml2").startswith(str(environment.packages))
    check_the_viewer(environment, request.getfixturevalue("browser"))


def test_an_editable_install(tmp_path):
    clone = copy_of_the_project(tmp_path / "clone")
    environment = Environment(tmp_path).install("--editable", clone)
    assert run_the_example(environment, "neml2_named", "neml2").startswith(str(clone / "neml2"))
    check_with_pyright(environment)
