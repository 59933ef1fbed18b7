import gc
import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.locations import DATA, SHARED
from cytokey.cli import main

gc.set_threshold(50_000)  # With so many libraries loaded, collecting at the usual rate takes a fifteenth of the time.

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference results. Only .ci/run demands it."""
    if not DATA.is_dir():
        missing = pytest.fail if os.environ.get("CYTOKEY_REQUIRE_SHARED") else pytest.skip
        missing(f"needs the real data sets in {DATA}")
    return SHARED


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Keep every test away from the user's own registries and cache."""
    monkeypatch.setenv("CYTOKEY_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def cli(capsys):
    """Run the command line in this process, and return its `status`, `out` and `err`."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=captured.out, err=captured.err)

    return run
