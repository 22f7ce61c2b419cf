"""Opening annotated source as an editor would."""

from ipu_lang.diagnostics import edited
from ipu_lang.editor.workspace import Workspace
from ipu_lang.source import Source
from tests.annotated import annotate, clean

KERNEL_TOML = """
    [kernel]
    formats = ["fp32"]
    [params]
    rows = { type = "int", default = 4 }
    [inputs.x]
    shape = ["rows", 128]
    [outputs.y]
    shape = ["rows", 128]
    [abi]
    x = "CR2"  # the input
    y = "CR3"
    rows = "LR4"
    [cases.default]
    rows = 4
"""

VERTEX = """{# ipu:vertex
input x: float32[4, 256]
output y: float32[4, 256]
attribute gain: int = 2
#}
"""


def opened(text, path=None, roots=()):
    """The document, and its annotations."""
    annotated = annotate(text, path)
    return Workspace(roots, [annotated.source]).open(annotated.source), annotated


def at_cursor(query, text, path=None):
    document, annotated = opened(text, path)
    return query(document, annotated.cursor)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(clean(text), encoding="utf-8")


def after(source, edits):
    return Source(edited(source, edits), source.path)


def places(spans):
    return [f"{span.source.path.name}:{span.line}:{span.text}" for span in spans]
