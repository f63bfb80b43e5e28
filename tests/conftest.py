from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COSIM_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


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
