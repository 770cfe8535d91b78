"""Virtual environments that borrow this one's packages, so that torch is not installed again."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VARIABLES = os.environ | {"PYTHONPATH": "", "OMP_NUM_THREADS": "1"}


def run(*command, cwd):
    """What a command prints. It must succeed, and sees no clone on its path."""
    result = subprocess.run(command, cwd=cwd, env=VARIABLES, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_of_the_project(folder):
    for name in ("neml2", ".packaging"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def build_wheel(folder):
    """By way of the source distribution, which must therefore be whole."""
    project = copy_of_the_project(folder / "project")
    run(sys.executable, "-m", "hatchling", "build", "--target=sdist", f"--directory={folder}", cwd=project)
    options = ["--no-deps", "--no-build-isolation", "--no-cache-dir"]
    run(sys.executable, "-m", "pip", "wheel", *options, *folder.glob("*.tar.gz"), cwd=folder)
    return next(folder.glob("neml2_named-*.whl"))


class Environment:
    """It starts with neither our package nor Argonne's."""

    def __init__(self, folder):
        venv.create(folder / "venv", symlinks=True)
        self.folder, self.bin = folder, folder / "venv" / "bin"
        self.packages = next(folder.glob("venv/lib/*/site-packages"))
        for borrowed in Path(sysconfig.get_path("purelib")).iterdir():
            if "neml2" not in borrowed.name and borrowed.name != "__pycache__":
                (self.packages / borrowed.name).symlink_to(borrowed)

    def run(self, program, *arguments):
        return run(self.bin / program, *arguments, cwd=self.folder)

    def python(self, code):
        return self.run("python", "-c", code)

    def install(self, *arguments):
        options = ["--no-index", "--no-build-isolation", "--no-compile", "--no-cache-dir"]
        self.run("python", "-m", "pip", "install", *options, *arguments)
        return self

    def uninstall(self, name):
        self.run("python", "-m", "pip", "uninstall", "--yes", name)
