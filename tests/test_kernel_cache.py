import os
import shutil
import subprocess
import sys
from pathlib import Path

import millwatch

CALLER = """
from millwatch.compiled import kernel
from millwatch.dsp.callee import number

@kernel()
def twice():
    return 2 * number()

print(twice(), len(twice.stats.cache_misses))
"""
CALLEE = "from millwatch.compiled import kernel\n@kernel()\ndef number():\n    return {}\n"


def test_a_kernel_compiles_once_and_again_when_another_file_that_it_calls_changes(tmp_path):
    package = tmp_path / "millwatch"
    shutil.copytree(Path(millwatch.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "dsp" / "caller.py").write_text(CALLER)
    printed = []
    for number in 1, 1, 20:
        (package / "dsp" / "callee.py").write_text(CALLEE.format(number))
        command = [sys.executable, "-m", "millwatch.dsp.caller"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        printed += subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).splitlines()
    assert printed == ["2 1", "2 0", "40 1"]


HARMED = """
import sys
from pathlib import Path

from millwatch.compiled import kernel


def run():
    @kernel()
    def half(x):
        return x / 2

    assert (half(3), half(5.0)) == (1.5, 2.5)
    return len(half.stats.cache_misses)


def harm(pattern, change):
    paths = sorted(Path(sys.argv[1]).rglob(pattern))
    for path, content in zip(paths, change([path.read_bytes() for path in paths]), strict=True):
        path.write_bytes(content)
    print(run(), run())


def with_a_hole(content):
    start = content.index(b"\\x7fELF") + 64 if b"\\x7fELF" in content else len(content) // 4
    return content[:start] + bytes(256) + content[start + 256 :]


print(run(), run())
harm("*.nbi", lambda contents: [b""])
harm("*.nbi", lambda contents: [bytes(len(contents[0]))])
harm("*.nbc", lambda contents: [content[:100] for content in contents])
harm("*.nbc", lambda contents: map(with_a_hole, contents))
harm("*.nbc", reversed)
"""
RENAMED = """
import sys
import numba.core.caching

del numba.core.event
sys.modules["numba.core.event"] = None
del numba.core.caching.IndexDataCacheFile.flush
from millwatch.compiled import kernel

@kernel()
def one():
    return 1

print(one())
"""


def printed_by(script, folder):
    (folder / "script.py").write_text(script)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, folder / "script.py", folder / "cache"]
    return subprocess.check_output(command, env=environment, text=True).splitlines()


def test_a_cache_that_a_power_cut_has_harmed_costs_one_compilation(tmp_path):
    assert printed_by(HARMED, tmp_path) == ["2 0"] * 6


def test_a_numba_with_other_private_names_costs_only_the_cache(tmp_path):
    assert printed_by(RENAMED, tmp_path) == ["1"]
    assert not list(tmp_path.rglob("*.nbi"))


CACHED = """
import sys
import numpy as np
from millwatch.compiled import kernel

@kernel()
def zeros(n):
    return np.zeros(n)

print(zeros(2).tolist(), "numba.np.linalg" in sys.modules)
"""


def test_a_cached_kernel_runs_without_the_rest_of_the_compiler(tmp_path):
    assert printed_by(CACHED, tmp_path) == ["[0.0, 0.0] True"]
    command = [sys.executable, tmp_path / "script.py"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert subprocess.check_output(command, env=environment, text=True).strip() == "[0.0, 0.0] False"


ANNOUNCED = """
from millwatch.compiled import kernel, on_first_compilation

@kernel()
def half(x):
    return x / 2

with on_first_compilation(lambda: print("compiling")):
    print(half(3), half(5.0))
"""


def test_help_is_called_for_once_and_only_while_the_cache_lacks_something(tmp_path):
    assert printed_by(ANNOUNCED, tmp_path) == ["compiling", "1.5 2.5"]
    command = [sys.executable, tmp_path / "script.py"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert subprocess.check_output(command, env=environment, text=True).strip() == "1.5 2.5"


def test_the_helping_process_reads_a_window_with_a_guard(crusher_model, tmp_path):
    """Nobody sees its errors in use."""
    crusher_model.save(path := tmp_path / "guard.mw")
    subprocess.run([sys.executable, "-m", "millwatch.model.compiling_ahead", path], check=True)
