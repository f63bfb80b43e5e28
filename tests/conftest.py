import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# By default an idle thread of torch or OpenBLAS spins, on the core that another test needs.
os.environ |= {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """By default the collector would spend half a minute searching the tests and the libraries."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """It starts empty, and the processes of one parallel run share it."""
    own = tmp_path_factory.getbasetemp()
    of_the_run = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COSIM_CACHE_DIR", str(of_the_run / "cache"))
        yield


@pytest.fixture
def blank_figures(monkeypatch):
    """Figures are made, but their files are empty. None of those is cached."""
    monkeypatch.setattr("studies.frame.figures.render", lambda figure, file_format: b"")
    monkeypatch.setattr("studies.frame.run.key_of", lambda _: None)


@pytest.fixture(scope="session")
def cases():
    """The project's reference decks and netlist forms."""
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def outside_data():
    """Other people's model cards and measurements, which the repository does not hold."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the third-party data folder is absent")
    return folder


@pytest.fixture(scope="session")
def sky130():
    """The PDK's folder, which `make everything` fetches."""
    from scripts.fetch_sky130 import FOLDER

    if not FOLDER.is_dir():
        pytest.skip("the sky130 PDK has not been fetched")
    return FOLDER
