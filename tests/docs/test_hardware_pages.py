"""The examples of the pages about tables and about hardware verification."""

import pytest

from tests.docs.test_python_api_page import blocks


@pytest.mark.parametrize("page", ["tables.md", "hardware-verification.md"])
def test_the_examples_hold(page):
    names = {}
    for code in blocks(page, "python"):
        exec(compile(code, page, "exec"), names)
    assert names.keys() & {"fault", "record"}
