import random
import re
from contextlib import suppress
from itertools import pairwise

import pytest

import ipu_lang
from ipu_lang.editor import navigation
from ipu_lang.editor.code_actions import actions
from ipu_lang.editor.code_lens import loop_lenses
from ipu_lang.editor.completion import complete
from ipu_lang.editor.diagnostics import problems, unused
from ipu_lang.editor.expanded_view import expanded_view
from ipu_lang.editor.folding import folds
from ipu_lang.editor.hover import hover
from ipu_lang.editor.inlay_hints import inlay_hints
from ipu_lang.editor.rename import RenameError, prepare_rename, rename
from ipu_lang.editor.semantic_tokens import semantic_tokens
from ipu_lang.editor.signature_help import signature
from ipu_lang.editor.symbols import outline
from ipu_lang.editor.workspace import Workspace
from ipu_lang.source import Source
from tests.lang.editor.editing import after

NAMES = ("a", "b", "c")

PROGRAM = """\
{% set p="lr1" %}{#é#}
{% macro m(n=1) -%}
l{{n}}: INC {{p}} 1; BZ {{p}} l{{n}};;
{%- endmacro %}
{{ m(n=2) }} B l2;; #x
"""


def random_program(rng):
    """Scopes nested at random, over so few names that they often hide one another."""
    serial = iter(range(1000))

    def statement(depth):
        name, other, number = rng.choice(NAMES), rng.choice(NAMES), rng.randrange(9)
        simple = [
            f"INC lr0 {{{{ {name} }}}};;",
            f"{{% set {name} = {other} + {number} %}}",
            f"BNE lr0 cr2 {rng.choice(['top', 'end', 'row_0', 'row_1'])};;",
        ]
        if depth == 0 or rng.random() < 0.5:
            return rng.choice(simple)
        body, macro = block(depth - 1), f"m{next(serial)}"
        return rng.choice(
            [
                f"{{% for {name} in [{other}, {number}] %}}{body}{{% endfor %}}",
                f"{{% if {name} > {number} %}}{body}{{% else %}}{block(0)}{{% endif %}}",
                f"{{% with {name} = {other} + 1 %}}{body}{{% endwith %}}",
                f"{{% macro {macro}({name}) %}}{body}{{% endmacro %}}"
                f"{{{{ {macro}({name}={other}) }}}}",
            ]
        )

    def block(depth):
        return "\n".join(statement(depth) for _ in range(rng.randint(1, 3)))

    aliases = "".join(f"{{% set {name} = {rng.randrange(9)} %}}" for name in NAMES)
    rows = "{% for i in range(2) %}row_{{ i }}: B row_{{ 1 - i }};;{% endfor %}"
    return f"{aliases}\ntop: NOP;;\n{block(2)}\n{block(2)}\n{rows}\nend: BKPT;;"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_renaming_keeps_the_binary(seed):
    rng = random.Random(seed)
    source = Source(random_program(rng))
    binary = ipu_lang.assemble(source.text).binary
    for step in range(4):
        document = Workspace().open(source)
        word = rng.choice(list(re.finditer(r"\b([abc]|m\d+|top|end|row_\d?)\b", source.text)))
        # A name that is in use may be refused; a fresh one may not.
        with suppress(RenameError):
            taken = rename(document, word.start(), rng.choice([*NAMES, "top"]), Workspace())
            assert ipu_lang.assemble(after(source, taken).text).binary == binary
        source = after(source, rename(document, word.start(), f"fresh{step}_", Workspace()))
        assert f"fresh{step}_" in source.text
        assert ipu_lang.assemble(source.text).binary == binary


def ask_everything(text, offsets):
    document = Workspace().open(source := Source(text))
    whole = source.span(0, len(text))
    tokens = semantic_tokens(document)
    assert all(a.span.end <= b.span.start for a, b in pairwise(tokens))
    assert all("\n" not in token.span.text and token.span.end <= len(text) for token in tokens)
    assert all(symbol.name.text for symbol in outline(document.tree))
    inlay_hints(document, whole, ["aliases", "timing", "loads", "bundles"])
    actions(document, whole)
    for query in (problems, unused, loop_lenses, folds, expanded_view):
        query(document)
    for offset in offsets:
        assert complete(document, offset).replaced.end == offset
        for query in (hover, signature, navigation.definitions, navigation.highlights):
            query(document, offset)
        with suppress(RenameError):
            assert prepare_rename(document, offset).text


@pytest.mark.slow
def test_no_query_raises_at_any_position_of_any_prefix():
    for size in range(len(PROGRAM) + 1):
        ask_everything(PROGRAM[:size], range(size + 1))


def test_tokens_do_not_overlap_where_jinja_and_the_text_disagree():
    ask_everything("{% set p = 1 %}{{ {'k'{{ p }}: {'k': p}}.k.k }} {{ '{{ p }}\n' ~ p }}:", [])


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))]
)
def test_no_query_raises_near_a_slip(seed):
    rng = random.Random(seed)
    slips = ["", "{{", "}}", "{%", "%}", "{#", '"', "(", ".", ";", ":", "\n", "😀", "\1", "1b"]
    for _ in range(25):
        text = rng.choice(["", "# ipu: isa=2026.10\n", "# ipu: isa=2026.03\n"]) + PROGRAM
        text += "1: {% for i in [p] %}MULT.VE {{ i }} cr1 0 lr0 cr15; B 1b;;{% endfor %}"
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(slips) + text[at + rng.randrange(4) :]
        ask_everything(text, range(max(at - 8, 0), min(at + 8, len(text) + 1)))
