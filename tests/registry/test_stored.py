"""Files as the first release wrote them. Never edit one: every later release must open them."""

from pathlib import Path

import pytest

import cytokey as ck

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize(
    ("kind", "summary"),
    [
        ("markers", "2 types"),
        ("hierarchy", "5 types in 2 levels"),
        ("priors", "2 shares"),
        ("gene_sets", "1 set"),
        ("pipeline", "3 steps"),
    ],
)
def test_stored_documents_still_open(kind, summary):
    assert repr(ck.load(STORED / "documents" / f"{kind}.json")) == f"<{kind} stored-{kind}@1.0: {summary}>"


def test_a_stored_registry_still_opens():
    fetched = ck.registry.fetch("stored-pipeline@1.0", registry=STORED / "registry")
    assert list(fetched.steps["types"].hierarchy.types) == ["epithelial", "tcell", "bcell", "cd8t", "cd4t"]


def test_a_stored_list_of_registries_still_opens(monkeypatch):
    monkeypatch.setenv("CYTOKEY_HOME", str(STORED / "home"))
    assert ck.registry.registries() == {"lab": "https://lab.invalid/markers"}
