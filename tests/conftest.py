import os
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def pytest_configure(config):
    """Keep the user's cache out of the tests. Workers and child processes inherit the folder."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        os.environ["IPU_CACHE_DIR"] = folder.name
    # Idle BLAS threads would spin for 0.1 s in each of hundreds of child processes.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")


@pytest.fixture
def shared():
    """Give the folder of third-party files, which is no part of this repository.

    A test skips only if the whole folder is absent. A file missing from it is a failure.
    """
    if not SHARED.is_dir():
        pytest.skip("needs third-party files in ../shared")
    return SHARED


@pytest.fixture(autouse=True)
def _no_revision_from_the_environment(monkeypatch):
    monkeypatch.delenv("IPU_ISA", raising=False)
