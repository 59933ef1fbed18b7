"""Files that an earlier cytokey wrote."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cytokey as ck
from cytokey.results import steps

FOLDER = Path(__file__).parents[1] / "stored/fitted"


@pytest.mark.parametrize("name", ["format1", "format1_variants", "format2"])
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_stored_model_still_gives_its_stored_result(name, saved_again, tmp_path):
    stored, model = ck.read(FOLDER / f"{name}.h5ad"), FOLDER / f"{name}.cytokey"
    if saved_again:
        ck.Model.load(model).save(model := tmp_path / "again")
    fresh = steps(ck.apply(stored.copy(), model).adata)
    assert {step.record["do"] for step in fresh.values()} == {"typing", "modes", "annotate"}
    for old in steps(stored).values():
        new = fresh[old.name]
        for place in ("obs", "obsm"):
            assert sorted(new.record[place]) == sorted(old.record[place])
            for entry in old.record[place]:
                ours, theirs = (np.asarray(getattr(step.adata, place)[entry]) for step in (new, old))
                # Another processor may break a tie between neighbours the other way.
                is_same = (
                    np.isclose(ours, theirs, atol=1e-3, equal_nan=True) if ours.dtype.kind == "f" else ours == theirs
                )
                assert ours.shape == theirs.shape
                assert is_same.sum() >= 0.99 * is_same.size, entry
        assert {name: table.shape for name, table in new.tables.items()} == {
            name: table.shape for name, table in old.tables.items()
        }


@pytest.mark.parametrize("name", ["format1", "format1_variants", "format2"])
def test_a_stored_result_is_read_and_gone_on_from(name, tmp_path):
    stored = ck.read(FOLDER / f"{name}.h5ad")
    typing = next(iter(steps(stored).values()))
    assert ck.load(typing.pipeline).steps[typing.name].method == typing.settings["method"]
    ck.set_threshold(stored, 0.99, step=typing.name)
    assert typing.obs("probability")[typing.obs() != "unknown"].min() >= 0.99
    assert "HieraType method" in ck.write_report(stored, tmp_path / "page.html").read_text()


def test_format_1_is_converted_without_the_code_that_fits():
    script = (
        "import sys, cytokey as ck; ck.Model.load(sys.argv[1]);"
        "print([name for name in sys.modules if name.startswith('cytokey.steps') and hasattr(sys.modules[name], 'np')])"
    )
    command = [sys.executable, "-c", script, FOLDER / "format1_variants.cytokey"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"
