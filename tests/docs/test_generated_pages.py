from docs.generate import DOCS, pages


def test_generated_pages_are_fresh():
    stale = [name for name, text in pages().items() if (DOCS / name).read_text("utf-8") != text]
    assert not stale, "run `make generate`"
