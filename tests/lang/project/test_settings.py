import pytest

from ipu_lang.project import settings_for
from ipu_lang.source import Source


def header(*lines):
    return Source("NOP;;\n{#- ipu:params\n" + "\n".join(lines) + "\n-#}")


def test_a_file_needs_no_configuration():
    settings = settings_for(Source("NOP;;"))
    assert (settings.isa, settings.variables, settings.diagnostics) == (None, {}, ())


@pytest.mark.parametrize("comment", ["# ipu: isa=%s", "// ipu: isa = %s", "{#- ipu:isa=%s-#}"])
def test_the_first_revision_that_is_given_wins(write, tmp_path, monkeypatch, comment):
    def chosen(text="", **arguments):
        settings = settings_for(Source(text, tmp_path / "a.asm"), **arguments)
        return settings.isa, settings.isa_reason

    monkeypatch.setenv("IPU_ISA", "2026.03")
    assert chosen() == ("2026.03", "IPU_ISA")
    write("ipu.toml", 'isa = "2026.08"')
    assert chosen() == ("2026.08", "ipu.toml")
    assert chosen(comment % "2026.10") == ("2026.10", "the ipu: comment")
    assert chosen(comment % "2026.10", isa="2026.03") == ("2026.03", "the argument")


def test_an_unknown_revision_is_an_error_at_its_name():
    settings = settings_for(Source("NOP;; # ipu: isa=2026.8"))
    assert settings.isa is None
    assert [(d.code, d.span.text) for d in settings.diagnostics] == [("config", "2026.8")]


def test_defines_layer_and_folders_keep_their_order(write, tmp_path):
    write(
        "ipu.toml",
        """
        include = ["lib"]
        define = { a = 1, b = 1, c = 1 }
        [[case]]
        program = "src/a.asm"
        define = { b = 2, c = 2 }
        """,
    )
    source = Source("", tmp_path / "src/a.asm")
    settings = settings_for(source, define={"c": 3}, include=[tmp_path / "extra"])
    assert settings.variables == {"a": 1, "b": 2, "c": 3}
    assert {name: settings.definitions[name].line for name in "ab"} == {"a": 2, "b": 5}
    assert [folder.name for folder in settings.folders] == ["src", "extra", "lib"]
    assert settings.diagnostics == ()


def test_an_unsaved_project_is_read_from_its_buffer(write):
    source = Source("", write("ipu.toml").with_name("a.asm"))
    assert settings_for(source, read=lambda path: Source('isa = "2026.03"', path)).isa == "2026.03"


def test_only_explicit_defines_need_declaring(write):
    path = write("ipu.toml", "define = { n = 2, other = 1 }").with_name("a.asm")
    assert settings_for(Source("", path)).undeclared == ()
    assert [d.line for d in settings_for(Source("", path), define={"n": 1}).undeclared] == [1]
    declared = settings_for(Source(header("n: int = 1").text, path))
    assert (declared.variables, declared.diagnostics) == ({"n": 2}, ())


@pytest.mark.parametrize(
    ("line", "given", "value"),
    [
        ("p: int = 0x10 # it's hex", None, 16),
        ("p: int = '7'", None, 7),
        ("p: int in (1, 0b10)", "2", 2),
        ("p: bool = YES", None, True),
        ("p: bool = True", 0, False),
        ('p: str = "a # in (b)" # remark', None, "a # in (b)"),
        ('p: str = relu in (relu, "a, b")', "a, b", "a, b"),
        ("p: str", 5, "5"),
        ("p: tuple[int,...] = 1, 2", None, (1, 2)),
        ("p: tuple[int, ...] = ()", "(3,)", (3,)),
        ("p: tuple[int, ...] in ((1, 2), (3))", [1, 2], (1, 2)),
    ],
)
def test_a_parameter_is_converted_to_its_declared_type(line, given, value):
    settings = settings_for(header(line), define={} if given is None else {"p": given})
    assert (settings.isa, settings.diagnostics) == ("2026.10", ())
    assert repr(settings.variables) == repr({"p": value})
    assert settings.definitions["p"].text == "p"


@pytest.mark.parametrize(
    ("line", "define", "at", "message"),
    [
        ("p = 1", {}, 4, "does not declare"),
        ("p: float = 1", {}, 4, "unknown type `float`"),
        ("n: int = 1", {}, 4, "already declared on line 3"),
        ("cr: int = 1", {}, 4, "reserved"),
        ("p: int", {}, 4, "has no value"),
        ("p: int = 1.5", {}, 4, "of type int"),
        ("p: int = 1", {"p": True}, 4, "of type int"),
        ("p: str = a in (a, b)", {"p": "c"}, 4, "must be one of"),
        ("steps: int = 1", {"step": 1}, 2, "did you mean `steps`?"),
    ],
)
def test_a_bad_params_header_is_reported_at_its_line(line, define, at, message):
    (found,) = settings_for(header("n: int = 1", line), define=define).diagnostics
    assert (found.code, found.line) == ("template", at)
    assert message in found.message


def test_a_comment_that_only_mentions_the_header_is_none():
    assert settings_for(Source("{# ipu:params are nice\nn: int\n#}")).isa is None


def test_a_header_that_the_named_revision_does_not_read_gets_a_warning():
    settings = settings_for(header("n: int = 1"), isa="2026.08")
    assert settings.variables == {}
    assert [(d.severity, d.line) for d in settings.diagnostics] == [("warning", 2)]
