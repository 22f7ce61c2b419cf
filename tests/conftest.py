from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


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
