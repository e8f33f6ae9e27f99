"""What a user installs is whole: every file, and every library that the code imports."""

import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path
from shutil import which
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = PROJECT["dependencies"] + [
    line for extra in Requirement(*EXTRAS["all"]).extras for line in EXTRAS[extra]
]


def imported_under(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


@pytest.mark.skipif(not (which("git") and (ROOT / ".git").exists()), reason="this is no git checkout")
def test_the_wheel_holds_every_tracked_file_and_no_cache(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    with ZipFile(*tmp_path.glob("*.whl")) as wheel:
        held = set(wheel.namelist())
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "src", encoding="utf-8").splitlines()
    assert "millwatch/py.typed" in tracked
    assert set(tracked) - held == set()
    assert [name for name in held if "__pycache__" in name] == []


@pytest.mark.parametrize(
    ("folder", "lines"),
    [("src", FOR_USERS), ("tests", [*FOR_USERS, *EXTRAS["test"]])],
    ids=["src", "tests"],
)
def test_every_imported_library_is_declared(folder, lines):
    # Pydantic pins its own core.
    declared = {"millwatch", "pydantic-core", *(canonicalize_name(Requirement(line).name) for line in lines)}
    installed = packages_distributions()
    modules = set(imported_under(ROOT / folder)) & installed.keys()
    assert "numpy" in modules
    assert {name for name in modules if declared.isdisjoint(map(canonicalize_name, installed[name]))} == set()


def test_every_library_for_users_has_a_lower_bound():
    assert [line for line in FOR_USERS if ">=" not in line] == []
