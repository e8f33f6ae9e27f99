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
