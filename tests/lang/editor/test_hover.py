import pytest

from ipu_lang.editor.hover import hover
from ipu_lang.editor.markup import block, code, plain, snippet_text
from tests.lang.editor.editing import KERNEL_TOML, VERTEX, at_cursor, write_files

LOADS = """
    LDR_CYCLIC_MULT_REG lr0 cr2 lr1;;
    LDR_MULT_REG r1 lr0 cr3;;
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ACC.A$0DD;;", ["Add the latest products", "Slot: `acc`", "`r_acc` (**old**)"]),
        ("BKPT;; $0inc lr0 1;;", ["INC dest imm", "Bundle 1.", "`lr` (2)"]),
        ("INC lr0 1; $0LDR_MULT_REG r0", ["Load a row"]),
        ("{% macro m() %}$0INC lr0 1;;{% endmacro %}", ["Add a number"]),
        ("{% macro m() %}INC $0lr0 1;;{% endmacro %}", ["`dest`", "A loop register"]),
        ("LDR_MULT_REG r0 $0lr0 cr2;;", ["`offset`", "counts rows", "**new**"]),
        ("ldr_mult_reg r0 $0lr0 cr2;; # ipu: isa=2026.03", ["counts bytes"]),
        (
            "INC lr1 1; a: BKPT;; b: INC lr1 1; BGT cr2 $0lr1 b;;",
            ["writes `lr1`: here it is **old**"],
        ),
        ("SET lr0 cr$01;;", ["Always **1**"]),
        ("SET lr0 cr$015;;", ["Is **128** (0x80) unless the host sets it"]),
        (
            '{% set p = "lr1" %} {# next row, in bytes #}\nINC {{ $0p }} 1;;',
            ["`p` = `lr1`", "next row, in bytes", "`dest`", "Free: `lr0`, `lr2`"],
        ),
        ('{% set $0p = "lr#1" %}  # a pointer\nBKPT;;', ["`lr#1`", "\n\na pointer"]),
        ('{% set p = "lr1" %}{% set q = p %}INC $0lr1 1;;', ["Named `p`, `q`"]),
        ('{% set $0p = "lr" ~ 3 %}INC {{ p }} 1;;', ["`p` = `lr3`", "A loop register"]),
        ("{% for i in [1, 2] %}INC lr0 {{ i *$0 2 }};;{% endfor %}", ["Prints `2`, `4`"]),
        ("{% for i in [1, 2] %}INC lr0 {{ $0i }};;{% endfor %}", ["`i` = `1`, `2`"]),
        (
            "{# Two steps. #}\n{% macro m(r) %}\n  INC {{ r }} 1;;\n  DEC {{ r }} 1;;\n"
            "{% endmacro %}{{ m('lr1') }}{{ $0m('lr2') }}",
            ["macro m(r)", "Two steps.", "```ipu\nINC lr2 1;;\nDEC lr2 1;;\n```"],
        ),
        (LOADS + "    $0MULT.RC.VV lr0 r1 0 lr0 cr15;;", ["`r_cyclic`: loaded at line 1."]),
        (LOADS + "    MULT.RC.VV lr0 $0r1 0 lr0 cr15;;", ["`r1`: loaded at line 2."]),
        (LOADS + "    MULT.RC.VV lr0 $0r0 0 lr0 cr15;;", ["`r0`: not loaded yet."]),
        ("BKPT;;\ntop: B $0top;;", ["`top` is bundle 1, at line 2", "1 target"]),
        ("BKPT;; ACC.ADD;$0;", ["Bundle 1. Free slots: `cond`, `lr` (3), `load`, `mult`, `aaq`"]),
        ("INC lr0 {{ ty$0po }};;", ["`typo` is not defined"]),
        ("{# ipu:params\nn: int = 2  # rows\n#}INC lr0 {{ $0n }};;", ["`n` = `2`", "\n\nrows"]),
        (VERTEX + "SET lr0 {{ x.$0base }};;", ["`base` = `cr2`", "Holds `x.base`"]),
        (VERTEX + "SET lr0 {{ $0x.base }};;", ["`shape`", "line 2"]),
    ],
)
def test_hover_describes_the_word_at_the_cursor(text, expected):
    markdown = at_cursor(hover, text).markdown
    assert [words for words in expected if words not in markdown] == [], markdown


@pytest.mark.parametrize("text", ["BKPT;;  $0  ", "BKPT;; # I$0NC", "{# INC$0 #}", "WH$0AT;;"])
def test_no_hover_where_there_is_nothing_to_describe(text):
    assert at_cursor(hover, text) is None


@pytest.mark.parametrize(
    ("operand", "expected"),
    [("cr2", "Is **-65534** (0xFFFF0002)"), ("cr2.L", "Is **2** in"), ("lr3", "Starts as **7**")],
)
def test_a_registers_value_in_the_default_case(tmp_path, operand, expected):
    case = (
        'isa = "2026.10"\n[[case]]\nname = "small"\nprogram = "a.asm"\ncr.2 = 0xFFFF0002\nlr.3 = 7'
    )
    write_files(tmp_path, {"ipu.toml": case})
    markdown = at_cursor(hover, f"SET lr0 $0{operand};;", tmp_path / "a.asm").markdown
    assert expected in markdown
    assert "in case `small`" in markdown


def test_a_library_kernels_binding(tmp_path):
    write_files(tmp_path, {"scale/kernel.toml": KERNEL_TOML})
    markdown = at_cursor(hover, "SET lr0 {{ cr.$0x }};;", tmp_path / "scale/scale.asm").markdown
    assert markdown.startswith("`x` = `CR2`\n\nthe input\n\nFrom kernel.toml:10.")
    assert "in case `default`" in markdown


def test_a_users_text_stays_text():
    text = '{% set $0p = "a`b" %} {# [x](command:quit) <img src=x> **b** _i_ http://a.b #}'
    assert at_cursor(hover, text).markdown == (
        "`p` = `` a`b ``\n\n"
        r"\[x\](command:quit) \<img src=x\> \*\*b\*\* \_i\_ http\://a.b"
    )
    assert plain("# r_acc, 1. row\n- two") == r"\# r_acc, 1\. row - two"
    assert code("a\n\n# b") == "`a  # b`"
    assert block("```\n[x](y)") == "````ipu\n```\n[x](y)\n````"
    assert snippet_text("${1:a}\\") == r"\${1:a\}\\"
