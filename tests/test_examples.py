import re
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_writes_the_file_that_it_promises(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    promise = runpy.run_path(str(example), run_name="__main__")["__doc__"]
    pyplot.close("all")
    assert (tmp_path / re.search(r"\w+\.(png|html)", promise)[0]).stat().st_size > 10_000
    assert "simulated" in capsys.readouterr().out
