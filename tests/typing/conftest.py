import pytest

import cytokey as ck
from cytokey.spec.serial import to_data


@pytest.fixture(scope="session")
def simulated():
    return ck.simulate(2000)


@pytest.fixture
def tissue(simulated):
    return simulated.copy()


@pytest.fixture(scope="session")
def pipeline():
    """Builds a pipeline of one typing step with these fields."""

    def build(hierarchy="tissue", **fields):
        step = {"do": "typing", "hierarchy": hierarchy, **fields}
        return {"kind": "pipeline", "format": 1, "name": "test", "steps": {"typing": step}}

    return build


@pytest.fixture(scope="session")
def tissue_without():
    """Builds the built-in hierarchy less some types."""
    return lambda *types: to_data(
        ck.load({"kind": "hierarchy", "format": 1, "name": "less", "extend": "tissue", "drop_types": list(types)})
    )
