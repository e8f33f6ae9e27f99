"""The offline bundle, built by the real uv and pip from a tiny project and tiny wheels, with no network."""

import ensurepip
import json
import os
import platform
import runpy
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from zipfile import ZipFile

import pytest

pytest.importorskip("uv", reason='uv is not installed: pip install ".[test]"')

BUILD = runpy.run_path(str(Path(__file__).parents[1] / "bundle" / "build.py"))["main"]
PIP = list(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"))
LINUX = (
    {"x86_64": "linux", "aarch64": "linux-arm64"}.get(platform.machine()) if sys.platform == "linux" else None
)
PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "millwatch"
version = "9.0"
dependencies = ["engine"]

[project.optional-dependencies]
plant = ["colours; sys_platform == 'win32'"]
formats = ["av", "reader"]
linux-only = ["daemon"]
"""
BACKEND = """
import shutil

def build_wheel(folder, *_, **__):
    shutil.copy("millwatch-9.0-py3-none-any.whl", folder)
    return "millwatch-9.0-py3-none-any.whl"
"""

pytestmark = pytest.mark.skipif(not PIP, reason="this Python has no wheel of pip")


def wheel(folder, name, version="1.0", tag="py3-none-any", needs=(), files=None):
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nLicense: MIT\n"
    records = {
        "METADATA": about + "".join(f"Requires-Dist: {line}\n" for line in needs),
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        "LICENSE": f"The terms of {name}.",
        "RECORD": "",
    }
    with ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as archive:
        for path, text in (
            {f"{name}-{version}.dist-info/{k}": v for k, v in records.items()} | (files or {})
        ).items():
            archive.writestr(path, text)


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Builds a bundle and returns its path. The program in it prints its arguments."""
    project, wheels = tmp_path / "project", tmp_path / "wheels"
    (project / "docs").mkdir(parents=True)
    wheels.mkdir()
    pages = dict.fromkeys(["README.md", "CHANGELOG.md", "LICENSE", "docs/offline.md"], "")
    for name, text in ({"pyproject.toml": PROJECT, "backend.py": BACKEND} | pages).items():
        (project / name).write_text(text)
    program = {"millwatch/__main__.py": "import sys; print(sys.argv[1:])", "millwatch/cli.py": ""}
    wheel(project, "millwatch", "9.0", files=program | {"numba.py": "", "soundfile.py": ""})
    needs = ["daemon; sys_platform == 'linux'", "backport; python_version == '3.19'"]
    for tag in ("win_amd64", "manylinux_2_17_x86_64", "manylinux_2_28_aarch64"):
        wheel(wheels, "engine", tag=f"cp311-abi3-{tag}", needs=needs)
        if "linux" in tag:
            wheel(wheels, "daemon", tag=f"py3-none-{tag}")
    wheel(wheels, "engine", "2.0", "cp311-abi3-manylinux_2_39_x86_64")
    for name in ("colours", "backport", "av", "reader"):
        wheel(wheels, name)
    shutil.copy(PIP[0], wheels)
    (tmp_path / "uv.toml").write_text("no-index = true\noffline = true\nno-cache = true")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    return lambda *words: BUILD([*words, "--wheels", str(wheels), "-o", str(tmp_path / "dist")], project)


def test_a_windows_bundle_has_what_windows_needs_whatever_builds_it(build):
    path = build("windows", "--python", "3.19", "--no-python", "--extra", "formats")
    assert path.name == "millwatch-9.0-windows-python3.19.zip"
    with ZipFile(path) as bundle:
        wheels = json.loads(bundle.read("millwatch/contents.json"))["wheels"]
        assert [name.partition("-")[0] for name in wheels] == [
            *("backport", "colours", "engine", "millwatch", "pip", "reader")
        ]
        assert "millwatch/wheels/engine-1.0-cp311-abi3-win_amd64.whl" in bundle.namelist()
        assert b"The terms of engine." in bundle.read("millwatch/licences/engine.txt")
        assert bundle.read("millwatch/licences/list.txt").split()[:3] == [b"backport", b"1.0", b"MIT"]
        assert b"set PYTHON=py -3.19\r\n" in bundle.read("millwatch/millwatch.cmd")
        for name in ("millwatch.cmd", "Start workbench.cmd"):  # cmd reads them in the PC's own code page.
            assert bundle.read(f"millwatch/{name}").isascii()


def test_a_package_without_a_wheel_is_named(build, capfd):
    with pytest.raises(SystemExit, match="No set of wheels was found for windows"):
        build("windows", "--no-python", "--extra", "linux-only")
    assert "daemon" in capfd.readouterr().err


@pytest.mark.skipif(not LINUX, reason="this installs a bundle for Linux")
def test_a_linux_bundle_installs_once_and_says_what_is_wrong(build, tmp_path):
    with tarfile.open(build(LINUX)) as bundle:
        bundle.extraction_filter = getattr(tarfile, "data_filter", None)
        bundle.extractall(tmp_path / "Mühle 1")
    folder = tmp_path / "Mühle 1" / "millwatch"
    # Another program's settings must not disturb it.
    settings = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "PYTHONHOME": "/none", "PIP_USER": "1"}

    def start(script, *words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([folder / script, *words], env=settings, encoding="utf-8", **pipes)

    clicks = [start("start-workbench.sh", "my 磨") for _ in range(2)]
    outputs, messages = zip(*(click.communicate() for click in clicks), strict=True)
    assert outputs == ("['workbench', 'my 磨']\n",) * 2, messages
    assert "".join(messages).count("Installing millwatch") == 1
    assert start("millwatch", "--version").communicate() == ("['--version']\n", "")

    # A folder that has moved is installed anew, which a damaged wheel prevents.
    folder = folder.rename(tmp_path / "moved")
    next(folder.glob("wheels/daemon*")).write_bytes(b"cut off")
    assert "is missing or damaged" in start("millwatch").communicate()[1]
    assert (folder / "environment" / "installed.json").exists()
    contents = folder / "contents.json"
    contents.write_text(json.dumps(json.loads(contents.read_text()) | {"python": "3.99"}))
    assert f"is for Python 3.99 on linux-{platform.machine()}, but " in start("millwatch").communicate()[1]
