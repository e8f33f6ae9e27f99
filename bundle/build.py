"""Build a bundle that installs millwatch on a computer with no internet. docs/offline.md is the guide.

Run it on any computer that has internet, with uv installed: python bundle/build.py windows
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from email import message_from_bytes
from email.message import Message
from importlib.util import find_spec
from itertools import filterfalse
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

HERE = Path(__file__).resolve().parent
_LICENCE_FILE = re.compile(r"(^|/)licenses/.*[^/]$|(^|/)(licen[cs]e|copying|notice|thirdparty)[^/]*$", re.I)
_NOT_FOR_RUNNING = re.compile(r"\.(pdb|lib|h|pc|sh|pl|pyc)$")
"""Debugging symbols, what only a compiler needs, and scripts that hold the building computer's paths."""
_PIP_AND_ITS_TOOLS = ("pip", "packaging", "setuptools", "wheel")
"""Conda adds them to every Python. The bundle has pip's wheel instead."""


@dataclass(frozen=True)
class Platform:
    """A kind of computer, by the names that each tool has for it."""

    system: str
    """The folder here with its scripts."""
    for_uv: str
    for_pip: tuple[str, ...]
    for_python: str
    """What `sysconfig.get_platform` says there."""
    for_conda: str | None = None
    """Set where the bundle brings its own Python."""


def _linux(processor: str) -> Platform:
    """glibc 2.28 is that of Red Hat 8, Debian 10 and Ubuntu 18.10."""
    tags = [f"manylinux_2_{minor}_{processor}" for minor in range(28, 4, -1)] + [f"manylinux2014_{processor}"]
    return Platform("linux", f"{processor}-manylinux_2_28", tuple(tags), f"linux-{processor}")


PLATFORMS = {
    "windows": Platform("windows", "x86_64-pc-windows-msvc", ("win_amd64",), "win-amd64", "win-64"),
    "linux": _linux("x86_64"),
    "linux-arm64": _linux("aarch64"),
}


def main(arguments: list[str] | None = None, project: Path = HERE.parent) -> Path:
    """Build the bundle that the command line asks for, and return its path."""
    options = _parse(arguments)
    platform = PLATFORMS[options.platform]
    if not (find_spec("uv") and find_spec("pip")):
        sys.exit("Error: Building a bundle needs uv and pip. Run: pip install uv")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "millwatch")
        (folder / "wheels").mkdir(parents=True)
        parts = []
        if platform.for_conda and not options.no_python:
            parts += _add_python(folder, platform.for_conda, options.python, Path(scratch, "python"))
        wheels = _add_wheels(folder / "wheels", project, platform, options)
        parts += [_add_licences(wheel, folder / "licences") for wheel in wheels]
        lines = [f"{name:<28}{version:<16}{licence}\n" for name, version, licence in sorted(parts)]
        (folder / "licences" / "list.txt").write_text("".join(lines), encoding="utf-8")
        version = next(version for name, version, _ in parts if name == "millwatch")
        _add_scripts(folder, platform, {"@VERSION@": version, "@PYTHON@": options.python})
        shutil.copytree(project / "docs", folder / "manual" / "docs")
        for page in ("README.md", "CHANGELOG.md", "LICENSE"):
            shutil.copy(project / page, folder / "manual")
        contents = {
            "python": options.python,
            "platform": platform.for_python,
            "wheels": {wheel.name: hashlib.sha256(wheel.read_bytes()).hexdigest() for wheel in wheels},
        }
        (folder / "contents.json").write_text(json.dumps(contents, indent=1), encoding="utf-8")
        name = f"millwatch-{version}-{options.platform}-python{options.python}"
        archive = _pack(folder, options.output / name, platform)
    print(f"Wrote {archive}, of {archive.stat().st_size / 1e6:,.0f} MB.")
    return archive


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("platform", choices=PLATFORMS, help="The computer to install on. The first two are x86-64.")
    add(
        "--python",
        default=f"3.{sys.version_info.minor}",
        metavar="3.N",
        help="The version of Python to run on there. The default is the one that runs this script.",
    )
    add("--no-python", action="store_true", help="Use the Python that is installed on the Windows PC.")
    add("--extra", action="append", default=["plant"], metavar="NAME", help="An extra to add to plant.")
    add("--pyav", action="store_true", help="Keep PyAV in the formats extra. It holds code under the GPL.")
    add("--wheels", type=Path, metavar="DIR", help="Also take wheels from this folder.")
    add("-o", "--output", type=Path, default=Path("dist"), metavar="DIR", help="The default is dist.")
    options = parser.parse_args(arguments)
    if not re.fullmatch(r"3\.\d\d", options.python) or options.python < "3.11":
        parser.error(f"--python takes a version from 3.11 on, such as 3.12, not {options.python}.")
    return options


def _run(failure: str, *command: object, given: str = "") -> str:
    """Return what a tool prints. It shows its own errors, and `failure` follows them."""
    # A company's proxy is trusted through the system's certificates, which uv does not read by default.
    environment = {"UV_SYSTEM_CERTS": "1", **os.environ}
    done = subprocess.run(
        list(map(str, command)),
        input=given,
        stdout=subprocess.PIPE,
        env=environment,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        sys.exit(f"Error: {failure}")
    return done.stdout


def _add_wheels(folder: Path, project: Path, platform: Platform, options: argparse.Namespace) -> list[Path]:
    """uv chooses the versions, since pip would evaluate the packages' markers for this computer instead."""
    uv, pip = [sys.executable, "-m", "uv", "--quiet"], [sys.executable, "-m", "pip", "--quiet"]
    shared = ["--python-version", options.python, "--only-binary", ":all:"]
    shared += ["--find-links", options.wheels] if options.wheels else []
    print("Choosing the libraries.", file=sys.stderr)
    versions = _run(
        f"No set of wheels was found for {options.platform} and Python {options.python}. If the message above "
        "names a package that has no wheel, choose another --python, or build its wheel and give --wheels.",
        *[*uv, "pip", "compile", project / "pyproject.toml", "-", "--no-header", "--no-annotate", *shared],
        *["--python-platform", platform.for_uv, *(f"--extra={extra}" for extra in options.extra)],
        *([] if options.pyav else ["--no-emit-package", "av"]),
        given="pip",  # Debian's Python has none of its own.
    )
    print("Downloading them.", file=sys.stderr)
    _run(
        "The libraries could not be downloaded. The message above says why.",
        *[*pip, "download", "--no-deps", "--dest", folder, "--implementation", "cp", *shared],
        *(f"--platform={tag}" for tag in platform.for_pip),
        *(line for line in versions.splitlines() if line and not line.startswith("#")),
    )
    _run(
        "millwatch's own wheel could not be built. The message above says why.",
        *[*uv, "build", "--wheel", "--no-create-gitignore", "--out-dir", folder, project],
    )
    return sorted(folder.glob("*.whl"))


def _add_python(folder: Path, platform: str, version: str, scratch: Path) -> list[tuple[str, str, str]]:
    """Add conda-forge's Python, and return the name, version and licence of each of its parts.

    It runs from any folder. It also brings Microsoft's C++ runtime, which Numba needs and which only an
    administrator could otherwise install.
    """
    if not (mamba := shutil.which("micromamba") or shutil.which("mamba")):
        sys.exit(
            "Error: Putting Python into the bundle needs micromamba or mamba on the PATH. Install either, or "
            "add --no-python if the Windows PC has Python already."
        )
    print("Downloading Python.", file=sys.stderr)
    _run(
        f"Python {version} could not be downloaded. The message above says why.",
        *[mamba, "create", "--quiet", "--yes", "--prefix", scratch, "--platform", platform],
        *["--override-channels", "--channel", "conda-forge", f"python={version}"],
    )
    parts = []
    for record in (scratch / "conda-meta").glob("*.json"):
        package = json.loads(record.read_bytes())
        if package["name"] in _PIP_AND_ITS_TOOLS:
            continue
        for file in filterfalse(_NOT_FOR_RUNNING.search, package["files"]):
            (target := folder / f"python{version}" / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(scratch / file, target)
        name = package["name"] if package["name"] == "python" else f"python/{package['name']}"
        if (texts := Path(package["extracted_package_dir"], "info", "licenses")).is_dir():
            shutil.copytree(texts, folder / "licences" / name, dirs_exist_ok=True)
        parts.append((name, package["version"], package["license"]))
    return parts


def _add_licences(wheel: Path, folder: Path) -> tuple[str, str, str]:
    """Copy a wheel's licence texts to where they can be read, and return its name, version and licence."""
    with ZipFile(wheel) as archive:
        names = archive.namelist()
        about = message_from_bytes(archive.read(next(filter(re.compile(r"[^/]+/METADATA$").match, names))))
        name = about["Name"].lower()
        texts = [
            b"==== %s ====\n\n%s\n\n" % (each.encode(), archive.read(each))
            for each in names
            if _LICENCE_FILE.search(each) and not each.endswith(".py")
        ]
    folder.mkdir(exist_ok=True)
    if texts:
        (folder / f"{name}.txt").write_bytes(b"".join(texts))
    return name, about["Version"], _licence(about)


def _licence(about: Message) -> str:
    """Packages state it in one of three fields. The oldest of those may hold the whole text."""
    classes = [line.rpartition(":: ")[2] for line in about.get_all("Classifier", []) if "License ::" in line]
    stated = about["License-Expression"] or ", ".join(classes) or about["License"] or "See its text"
    return str(stated).strip().splitlines()[0]


def _add_scripts(folder: Path, platform: Platform, values: dict[str, str]) -> None:
    """Their lines end as the target needs, however Git checked them out."""
    for source in [HERE / "install.py", HERE / "check.py", *(HERE / platform.system).iterdir()]:
        text = source.read_text(encoding="utf-8")
        for mark, value in values.items():
            text = text.replace(mark, value)
        newline = "\r\n" if platform.system == "windows" else "\n"
        (folder / source.name).write_text(text, encoding="utf-8", newline=newline)


def _pack(folder: Path, stem: Path, platform: Platform) -> Path:
    """The folder inside has no version in its name, so services and shortcuts outlast an upgrade."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    if platform.system == "windows":
        with ZipFile(path := stem.with_name(f"{stem.name}.zip"), "w", strict_timestamps=False) as zipped:
            for file in sorted(folder.rglob("*")):
                packing = ZIP_STORED if file.suffix == ".whl" else ZIP_DEFLATED
                zipped.write(file, file.relative_to(folder.parent), packing)
        return path

    def for_anyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
        """A building computer that runs Windows has no modes to copy."""
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        is_script = member.name.endswith(("/millwatch", ".sh"))
        member.mode = 0o755 if member.isdir() or is_script else 0o644
        return member

    path = stem.with_name(f"{stem.name}.tar")  # Wheels are compressed already.
    with tarfile.open(path, "w") as archive:
        archive.add(folder, folder.name, filter=for_anyone)
    return path


if __name__ == "__main__":
    main()
