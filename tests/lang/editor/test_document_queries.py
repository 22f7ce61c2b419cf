"""The queries about a whole file."""

import pytest

import ipu_lang
from ipu_lang.editor.code_actions import actions
from ipu_lang.editor.code_lens import loop_lenses
from ipu_lang.editor.diagnostics import problems, unused
from ipu_lang.editor.expanded_view import expanded_view
from ipu_lang.editor.folding import folds
from ipu_lang.editor.formatting import format_edits
from ipu_lang.editor.inlay_hints import inlay_hints
from ipu_lang.editor.inline_values import inline_values
from ipu_lang.editor.registers import free_registers
from ipu_lang.editor.semantic_tokens import semantic_tokens
from ipu_lang.editor.set_revision import revision_edit
from ipu_lang.editor.symbols import outline, search
from ipu_lang.editor.workspace import Workspace, stamp
from ipu_lang.paths import file_key
from ipu_lang.source import Source
from tests.annotated import assert_marked, clean
from tests.lang.editor.editing import after, opened, places, write_files


@pytest.mark.parametrize(
    ("kind", "shown"),
    [
        ("timing", "a: INC lr1 1; LDR_MULT_REG r0 lr1<new> cr2; BGT cr3 lr1<old> a;;"),
        ("timing", "INC lr1 1;; LDR_MULT_REG r0 lr1 cr2; ADD lr2 lr2 lr1;;"),
        ("timing", "ADDBI lrd2 1; ADD lr0 lr3<old> cr1;;"),
        ("timing", "LDR_MULT_REG r0 lr0 cr2; MULT.RC.VV lr0 r0<old> 0 lr0 cr15;;"),
        ("timing", "LDR_MULT_REG r0 lr0 cr2; MULT.VE<r0/r1: old> lr0 cr1 0 lr0 cr15; ACC.ADD;;"),
        ("timing", "INC lr1 1; AGG.SUM lr1<old> cr15;; # ipu: isa=2026.08"),
        ("timing", "INC lr1 1; AGG.SUM lr1<new> cr15.L;; # ipu: isa=2026.10"),
        ("aliases", "{% set p = 'lr1' %}{% set n = 2 %}INC {{ p }}<=lr1> {{ n }};; INC lr2 1;;"),
        ("aliases", "{% for i in range(5) %}INC lr{{ i }}<=lr0|lr1|lr2|…> 1;;{% endfor %}"),
        ("aliases", "{% set p = 'lr1' %}IN {{ p }}<=lr1> 1;; # {{ p }}"),
        ("aliases timing", "{% set p = 'lr1' %}INC lr1 1; BR {{ p }}<=lr1 old>;;"),
        ("aliases", "{{ 'INC lr0 1' }};;"),
        (
            "aliasSummary bundles",
            "{% set p, X = 'lr1', 'cr2' %}\nSET {{ p }} {{ X }};;  # go<@0 p=lr1 X=cr2>\n"
            "INC {{ p }} 1;;<@1>\na: INC {{ p }} 1;<p=lr1>\nB a;;<@2>",
        ),
        ("bundles", "INC lr0 1;\nINC lr1 1;;<@0> BKPT"),
        (
            "bundles",
            "{% macro m() %}NOP;;<@0, 2> NOP;;<@1, 3>{% endmacro %}{{ m() }}<@0-1>{{ m() }}<@2-3>",
        ),
        (
            "loads",
            "LDR_MULT_REG r0 lr0 cr2;;\n"
            "MULT.RC.VV<r_cyclic not loaded> lr0 r0<loaded at line 1> 0 lr0 cr15;;",
        ),
    ],
)
def test_inlay_hints(kind, shown):
    text = "".join(part.rpartition(">")[2] for part in shown.split("<"))
    document, _ = opened(text)
    whole = document.source.span(0, len(text))
    for hint in reversed(inlay_hints(document, whole, kind.split())):
        text = f"{text[: hint.offset]}<{hint.label}>{text[hint.offset :]}"
    assert text == shown
    assert inlay_hints(document, whole, []) == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("INC lr1 1;;\n$0INC LR1 1;\nSET lr2 cr3;;\nINC lr4 1;;", {"lr1": 2, "lr2": 3, "cr3": 3}),
        ("$0AGG.SUM lr1 cr15;;", {"lr1": 1}),
        ("{% set p, n = 'lr1', 2 %}\n$0INC {{ p }} {{ n }};;", {"p": 2}),
        ("$0LDR_MULT_REG r0 {{ 'lr' ~ 1 }} cr{{ 2 }};;", {"lr1": 1, "cr2": 1}),
        ("{% macro m(r) %}\n$0INC {{ r }} 1;;{% endmacro %}{{ m('lr1') }}", {"r": 2}),
        ("{% for i in range(2) %}\n$0SET lr{{ i }} cr0;;{% endfor %}", {}),
        ("{% macro m() %}NOP;;{% endmacro %}INC lr1 1;;\n$0{{ m() }}\nINC lr2 1;;", {"lr1": 1}),
    ],
)
def test_inline_values(text, shown):
    document, annotated = opened(text)
    source, cursor = document.source, annotated.cursor
    found = inline_values(document, source.span(0, len(source.text)), source.span(cursor, cursor))
    assert {expression: span.line for expression, span in found.items()} == shown


def test_an_inline_value_is_not_shown_beside_the_alias_that_an_argument_hides():
    document, _ = opened("""{% set row = "lr1" %}{% macro bump(row) %}
        INC {{ row }} 1
        {% endmacro %}
        INC {{ row }} 3; {{ bump("lr2") }};;""")
    source = document.source
    for line in (2, 4):
        found = inline_values(document, source.span(0, len(source.text)), source.line_span(line))
        assert found["row"].line == line


def test_inlay_hints_keep_to_the_range():
    document, _ = opened("NOP;;\nNOP;;\nNOP;;")
    hints = inlay_hints(document, document.source.line_span(2), ["bundles"])
    assert [hint.label for hint in hints] == ["@1"]


def test_a_lens_on_each_loop():
    document, _ = opened("""
        {% macro wait(n) %}
        w{{ n }}: INC lr2 1; BLT lr2 cr2 w{{ n }};;
        {% endmacro %}
        top: MULT.VE lr0 cr1 0 lr0 cr15;;
        INC lr0 1; BLT lr0 cr3 top;;
        {{ wait(1) }}{{ wait(2) }}
    """)
    assert [(lens.span.line, lens.title) for lens in loop_lenses(document)] == [
        (4, "2 bundles a pass · multiplier 50%"),
        (2, "1 bundle a pass · multiplier 0%"),
    ]


def test_a_label_has_one_lens_however_many_branches_go_back_to_it():
    document, _ = opened("top: INC lr0 1;; BEQ lr0 cr2 top;; NOP;; BLT lr0 cr3 top;; BKPT;;")
    (lens,) = loop_lenses(document, {(0, 1): 1, (0, 3): 2})
    assert lens.title.startswith("4 bundles a pass; 2 when optimized · ")
    assert lens.title.endswith("2 to the first branch back")


def test_the_copies_of_a_loop_share_a_lens():
    loop = "a{{ n }}: {{ 'NOP;;' * n }} BZ lr0 a{{ n }};;"
    document, _ = opened(f"{{% for n in [1, 3] %}}{loop}{{% endfor %}}")
    (lens,) = loop_lenses(document, {(0, 1): 1, (2, 5): 1})
    assert lens.title == "2 to 4 bundles a pass; 1 when optimized · multiplier 0%"


@pytest.mark.parametrize(
    ("text", "title", "expected"),
    [
        ("$0INC lr0, 1;; BKPT;;", "Remove the commas", "INC lr0 1;; BKPT;;"),
        ("$0ADD lr0 lr0 1;; BKPT;;", "Use `INC`", "INC lr0 1;; BKPT;;"),
        ("NOP;; INC $0lr0 1;; BKPT;;", "Merge with the next bundle", "NOP;; INC lr0 1; BKPT;;"),
        (
            "$0INC lr0 1;;",
            "Ignore `missing-halt` on this line",
            "INC lr0 1;;  # ipu: ignore[missing-halt]",
        ),
    ],
)
def test_actions(text, title, expected):
    document, annotated = opened(text)
    offered = {
        a.fix.title: a.fix for a in actions(document, document.source.span(annotated.cursor))
    }
    assert after(document.source, offered[title].edits).text == expected


def test_no_merge_where_the_result_would_differ():
    document, _ = opened("INC lr0 1;; BNE lr0 cr2 +1;; BKPT;;")
    assert actions(document, document.source.span(0)) == []


def test_unused_labels_and_aliases():
    document, annotated = opened("""
        {% set p = "lr1" %}{% set spare = "lr2" %}{% set later = "lr3" %}{% set _ = [].append(1) %}
                                  ^^^^^ unused-alias
        start: INC {{ p }} 1;;  # spare
        ^^^^^ unused-label
        top: B top;;
        rare: {% if false %}INC {{ later }} 1; B rare;;{% endif %}
        {% for i in [0, 1] %}BKPT;; a{{ i }}: {% endfor %}B a1;;
    """)
    assert_marked(annotated, unused(document))


def test_a_library_has_no_false_problems():
    document, _ = opened('{% set p = "lr1" %}\n# Stop.\n{% macro m() %}BKPT;;{% endmacro %}')
    assert problems(document) == unused(document) == []
    assert [found.code for found in problems(opened("{% set p = 1 %};;")[0])] == ["syntax"]


def test_an_error_in_an_included_file_shows_in_both(tmp_path):
    write_files(tmp_path, {"body.inc": "INC {{ p }} 300;;"})
    text = '{% set p = "lr1" %}\n{% include "body.inc" %}BKPT;;'
    write_files(tmp_path, {"main.asm": text})
    found = problems(opened(text, tmp_path / "main.asm")[0])
    assert places(d.span for d in found) == [
        "body.inc:1:300",
        'main.asm:2:{% include "body.inc" %}',
    ]
    inside = problems(opened("INC {{ p }} 301;;", tmp_path / "body.inc")[0])
    assert places(d.span for d in inside) == ["body.inc:1:301"]


def test_a_file_is_stamped_as_it_was_read(tmp_path):
    write_files(tmp_path, {"k.asm": "BKPT;;"})
    workspace = Workspace([tmp_path])
    (found,) = workspace.sources()
    found.path.write_text("NOP;; BKPT;;")
    assert workspace.read(found.path) is found
    assert workspace.consulted[file_key(found.path)] != stamp(found.path)


def test_the_revision_holds_while_the_text_is_broken():
    document = None
    for text in ("LD.MASK lr0 cr2;; HALT;;", "{% for", "INC lr0 1;; BKPT;; HAL", "INC lr0 1;;"):
        document = Workspace().open(Source(text), document)
        assert document.revision.name == "2026.10"


def test_free_registers(tmp_path):
    write_files(tmp_path, {"ipu.toml": '[[case]]\nprogram = "a.asm"\ncr.14 = 1\nlr.15 = 1'})
    text = "{% set p = 'lr2' %}{% for i in range(3, 13) %}SET lr{{ i }} cr{{ i }};;{% endfor %}"
    document, _ = opened(text + "ADDBI lrd0 1;;", tmp_path / "a.asm")
    assert free_registers(document) == {"lr": ["lr13", "lr14"], "cr": ["cr2", "cr13", "cr15"]}


PROGRAM = """
    # One,
    # two.
    {% set BASE = "cr2" %}
    {% macro wait(reg) %}
    {% set n = 1 %}
    w_{{ reg }}:
        BNE {{ reg }} {{ BASE }} w_{{ reg }};;
    {% endmacro %}
    top: NOP;;
        {{ wait("lr1") }}
        ACTIVATE.QUANTIZE relu cr15; inc   lr0 1;;
        B top;;
"""


def test_outline():
    def shown(symbols):
        return [(s.kind, s.name.text, s.detail, *shown(s.children)) for s in symbols]

    assert shown(outline(opened(PROGRAM)[0].tree)) == [
        ("variable", "BASE", '"cr2"'),
        ("macro", "wait", "(reg)", ("variable", "n", "1"), ("label", "w_{{ reg }}", "")),
        ("label", "top", ""),
    ]


def test_a_label_spans_its_loop_or_its_block():
    def shown(symbols):
        return [
            (s.name.text, s.extent.line, s.extent.end_line, *shown(s.children)) for s in symbols
        ]

    document, _ = opened("""
        start: NOP;;
            {% if true %}NOP;;
            {% endif %}
        # The rows.
        rows: NOP;;
        1:  NOP;;
            BLT.S lr1 cr2 1b;
            INC lr1 1;;
        skip: NOP;;
            BLT.S lr0 cr2 rows;;
            HALT;;
        done: HALT;;
        {% macro m() %}NOP;;{% endmacro %}
    """)
    assert shown(outline(document.tree)) == [
        ("start", 1, 3),
        ("rows", 5, 10, ("1", 6, 8), ("skip", 9, 10)),
        ("done", 12, 12),
        ("m", 13, 13),
    ]


def test_searching_the_workspace(tmp_path):
    files = {"a/k.asm": PROGRAM, ".git/k.asm": PROGRAM, "k.txt": PROGRAM, "b.asm": "wide_it: B +0"}
    write_files(tmp_path, files)
    workspace = Workspace([tmp_path], [Source("wet: B +0", tmp_path / "b.asm")])
    assert places(s.name for s in search(workspace.sources(), "WT")) == [
        "b.asm:1:wet",
        "k.asm:4:wait",
    ]


def test_folds():
    assert folds(opened(PROGRAM)[0]) == [(1, 2, True), (4, 7, False), (6, 7, False), (9, 12, False)]


def test_semantic_tokens():
    tokens = semantic_tokens(opened(PROGRAM)[0])
    shown = [
        " ".join([t.span.text, t.kind, *t.modifiers]) for t in tokens if t.span.line in (7, 11)
    ]
    assert shown == [
        *("BNE keyword", "reg parameter", "BASE variable readonly", "w_ label", "reg parameter"),
        *("ACTIVATE.QUANTIZE keyword", "relu enumMember", "cr15 variable defaultLibrary readonly"),
        *("inc keyword", "lr0 variable defaultLibrary"),
    ]


def test_the_expanded_view_assembles_and_maps_back():
    document, _ = opened(PROGRAM)
    view = expanded_view(document)
    assert ipu_lang.assemble(view.source.text).binary == document.analysis.program().binary
    assert [line.split("# ")[1] for line in view.source.text.split("\n") if "  #" in line] == list(
        "0123"
    )
    mapped = {span.text: origin for span, origin in view.mappings}
    assert mapped["inc lr0 1"].span.text == "inc   lr0 1"
    assert [frame.site.line for frame in mapped["BNE lr1 cr2 w_lr1"].frames] == [10]


def test_formatting_edits_only_the_lines_that_change():
    document, _ = opened("top:\n    INC lr0 1;;\nB top;;\n")
    edits = format_edits(document)
    assert [(edit.span.line, edit.text) for edit in edits] == [(3, "    B top;;")]


@pytest.mark.parametrize(
    "text", ["NOP;;", "NOP;; // ipu: isa=2026.08", "{%- set n = 1 -%}\nINC lr0 {{ n }};;"]
)
def test_choosing_a_revision(text):
    source = Source(clean(text))
    chosen = after(source, [revision_edit(source, "2026.10")])
    assert chosen.text.count("isa=") == 1
    assert (
        ipu_lang.assemble(chosen.text).binary
        == ipu_lang.assemble(text.split("//")[0], "2026.10").binary
    )
