from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def shared():
    """The folder of third-party documents and data, which is no part of this repository."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs third-party files in ../shared")
    return folder


@pytest.fixture(autouse=True)
def _no_revision_from_the_environment(monkeypatch):
    monkeypatch.delenv("IPU_ISA", raising=False)
