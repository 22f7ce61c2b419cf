import pytest

from tests.debug.dap.client import Adapter
from tests.debug.dap.kernels import PROJECT, write


@pytest.fixture(scope="session")
def _adapter():
    with Adapter(supportsInvalidatedEvent=True, supportsMemoryEvent=True) as adapter:
        yield adapter


@pytest.fixture
def dap(_adapter):
    """One process serves most tests, as it does a user who restarts."""
    yield _adapter
    _adapter.reset()


@pytest.fixture
def project(tmp_path):
    write(tmp_path, PROJECT)
    return tmp_path


@pytest.fixture
def program(project):
    return str(project / "sum.asm")


@pytest.fixture
def entered(dap, program):
    """The adapter, before the first bundle of `sum.asm`."""
    assert dap.launch(program=program, stopOnEntry=True)["reason"] == "entry"
    return dap


@pytest.fixture
def saved(tmp_path):
    """Gives the path of a file with some text."""

    def saved(text, name="kernel.asm"):
        write(tmp_path, {name: text})
        return str(tmp_path / name)

    return saved
