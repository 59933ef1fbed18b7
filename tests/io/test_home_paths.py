"""A path may start with ~ where no shell has replaced it: after `--out=`, on Windows, and in Python."""

import pandas as pd
import pytest

import cytokey as ck
from cytokey.io.sample_sheet import add_sample_sheet


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


def test_a_command_writes_to_the_home_folder_and_guards_its_inputs_there(cli, home):
    ck.write(ck.simulate(100), home / "a.h5ad")
    run = ("run", "~/a.h5ad", "--spec", "tissue", "--force")
    assert "would overwrite the input" in cli(*run, "--out=~/a.csv", "--save-model=~/a.h5ad").err
    assert cli(*run, "--out=~/a.h5ad").status == 0
    assert "cytokey" in ck.read(home / "a.h5ad").obs


@pytest.mark.filterwarnings("ignore:Index markers were picked")
def test_markers_are_converted_from_the_home_folder(home):
    (home / "markers.csv").write_text("type,gene\nT,CD3D\nB,MS4A1\n")
    assert list(ck.convert("~/markers.csv", top=1).types) == ["T", "B"]


def test_a_sample_sheet_is_read_from_the_home_folder(home):
    (home / "sheet.csv").write_text("sample,dose\na,1\n")
    add_sample_sheet(obs := pd.DataFrame({"slide": ["a"]}), "~/sheet.csv", None, ["dose"])
    assert obs["dose"].tolist() == [1]
