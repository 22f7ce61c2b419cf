import pytest


@pytest.mark.tools
def test_discovery_installer_and_grammar_under_node(make):
    assert make("test-extension") == 0
