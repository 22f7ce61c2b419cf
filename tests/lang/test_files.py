"""Files as people save them."""

import codecs
import random

import pytest

import ipu_lang
from ipu_lang.files import rewrite, write_whole
from ipu_lang.source import DecodedFile, Source

TEXT = "# caf\xe9 \u2013 \u20ac\n{% set p = 'lr1' %}\nINC {{ p }} 1;;\nBKPT;;\n"
SAVERS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n", 1).encode(),
    "marked": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "utf-32-be": lambda text: ("\ufeff" + text).encode("utf-32-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
}
each_saver = pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)


@each_saver
def test_a_source_and_a_memory_image_give_the_clean_result(tmp_path, save):
    program = ipu_lang.assemble(TEXT)
    (tmp_path / "k.asm").write_bytes(save(TEXT))
    (tmp_path / "k.mem").write_bytes(save(f"\n{program.mem.upper()} \n"))
    assert Source.read(tmp_path / "k.asm").text == TEXT
    assert ipu_lang.load_program(tmp_path / "k.asm") == program
    assert ipu_lang.load_program(tmp_path / "k.mem") == program


@each_saver
def test_rewriting_keeps_the_encoding_and_line_ends(tmp_path, save):
    path = tmp_path / "k.asm"
    path.write_bytes(save(TEXT))
    rewrite(Source.read(path), TEXT.replace("INC", "DEC"))
    assert path.read_bytes() == save(TEXT.replace("INC", "DEC"))


def test_new_lines_get_the_usual_end_and_unassigned_bytes_survive(tmp_path):
    path = tmp_path / "k.asm"
    path.write_bytes(b"# \x81\x9d\xff\r\nNOP;;\r\nNOP;;\n")
    source = Source.read(path)
    rewrite(source, source.text + "BKPT;;\n")
    assert path.read_bytes() == b"# \x81\x9d\xff\r\nNOP;;\r\nNOP;;\r\nBKPT;;\r\n"


@pytest.mark.parametrize(
    ("read", "saved", "text", "reason"),
    [
        (b"NOP;;", b"BKPT;;", "", "changed"),
        (b"# \xe9", None, "# \u03b1", "does not fit"),
        (codecs.BOM_UTF16_LE + b"#\0\0\xd8", None, "", "not valid"),
    ],
)
def test_rewriting_loses_nothing(tmp_path, read, saved, text, reason):
    path = tmp_path / "k.asm"
    path.write_bytes(read)
    source = Source.read(path)
    path.write_bytes(saved or read)
    with pytest.raises(OSError, match=reason):
        rewrite(source, text)
    assert path.read_bytes() == (saved or read)


def test_a_failed_write_leaves_the_earlier_output(tmp_path):
    write_whole(tmp_path / "k.bin", b"earlier")
    with pytest.raises(TypeError):
        write_whole(tmp_path / "k.bin", None)
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("k.bin", b"earlier")]


def test_utf_16_without_a_mark_is_one_error_that_names_the_cause(tmp_path):
    (tmp_path / "k.asm").write_bytes("INC lr0 1;;\nBKPT;;\n".encode("utf-16-le"))
    with pytest.raises(ipu_lang.AssemblyError) as refusal:
        ipu_lang.load_program(tmp_path / "k.asm")
    [error] = refusal.value.diagnostics
    assert "UTF-16 without a byte-order mark" in error.message


def test_a_bad_line_of_a_memory_image_is_named(tmp_path):
    (tmp_path / "k.mem").write_text(ipu_lang.assemble(TEXT).mem + "0xZZ\n")
    with pytest.raises(ipu_lang.BinaryError, match=r"k\.mem: line 3: `0xZZ`"):
        ipu_lang.load_program(tmp_path / "k.mem")


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"", ""),
        (b"\xe9", "\xe9"),
        (b"#\x80\x81", "#\u20ac\x81"),
        (b"# coding: latin-1 \xc3\xa9", "# coding: latin-1 \xe9"),
        ("#\xa0\u2502\xd7\u2502\xa7".encode(), "#\xa0\u2502\xd7\u2502\xa7"),
    ],
)
def test_short_and_unusual_text_is_read_and_written_back(tmp_path, mark, data, text):
    path = tmp_path / "k.asm"
    path.write_bytes(mark + data)
    assert Source.read(path).text == text
    rewrite(Source.read(path), text + "!")
    assert path.read_bytes() == mark + data + b"!"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_characters_in_any_mixture_are_read_and_written_back(encoding):
    rng = random.Random(0)
    characters = "#;a \n\x1b\xa0\xa7\xd7\xe9\u20ac\u201c"
    if encoding != "cp1252":
        characters += "\x85\u05d0\u2502\u4e2d\U0001f600"
    for size in (1, 2, 3, 5, 8, 40, 600, 5000) * 10:
        text = "".join(rng.choices(characters, k=size)) + "\xe9"
        data = text.encode(encoding)
        decoded = DecodedFile.of(data)
        assert (decoded.text, decoded.encode(text)) == (text, data)
