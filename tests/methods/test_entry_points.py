"""Methods that another installed package adds."""

import shutil
import sys
from dataclasses import replace

import pytest

import millwatch
from millwatch import MillwatchError
from millwatch.cli.methods import methods
from millwatch.methods import find_method
from millwatch.methods.auto import Auto

POINTS = """[millwatch.methods]
theirs = their_package:Theirs
auto = their_package:Theirs
broken = their_package:Missing
odd = os:getcwd
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (info := tmp_path / "their_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: their-package\nVersion: 1\n")
    (info / "entry_points.txt").write_text(POINTS)
    (tmp_path / "their_package.py").write_text(
        "from millwatch.methods.auto import Auto\nclass Theirs(Auto): pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield info
    sys.modules.pop("their_package", None)


def saved_as(model, method, folder):
    replace(model, estimator=replace(model.estimator, method=method)).save(folder / "theirs.mw")
    return folder / "theirs.mw"


def test_a_model_opens_while_its_method_is_installed(installed, mill_model, tmp_path):
    path = saved_as(mill_model, "theirs", tmp_path)
    assert type(millwatch.load_model(path).estimator.classifier).__name__ == "Theirs"
    shutil.rmtree(installed)
    with pytest.raises(MillwatchError, match=r"theirs\.mw: .* method 'theirs', which is not installed"):
        millwatch.load_model(path)


@pytest.mark.parametrize("name", ["their_package", "their_package:Theirs", "their_package.Theirs"])
def test_a_model_file_cannot_name_code(installed, mill_model, tmp_path, name):
    with pytest.raises(MillwatchError, match="not installed"):
        millwatch.load_model(saved_as(mill_model, name, tmp_path))
    assert "their_package" not in sys.modules


def test_a_faulty_package_harms_no_other_method(installed, capsys):
    assert find_method("auto") is Auto
    methods()
    listing = capsys.readouterr().out
    assert "broken does not load from their_package:Missing" in listing and "not a subclass" in listing
    assert "theirs: It has no description." in listing
