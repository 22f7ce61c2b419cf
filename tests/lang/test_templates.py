"""Tracing changes no result, and every character knows where it came from."""

import random

import jinja2
import pytest

import ipu_lang
from ipu_lang.source import Source
from ipu_lang.templates import expand
from tests.lang.programs import TEMPLATES
from tests.links import symlink

FILES = {
    "ops.j2": "{% set base = 4 %}{% macro bump(r) -%}\n INC {{ r }} {{ base }};;\n{%- endmacro %}",
    "part.j2": "DEC {{ p }} 1;; {# of the caller #}\n",
    "sub/context.j2": "{% macro m() %}{{ p }}{% endmacro %}",
}
PRELUDE = (
    "{% set p = 'lr1' %}{% set xs = [3, 1, 2] %}{% set d = {'a': 1, 'b': 2} %}"
    "{% macro m(x, y=2) %} M {{ x }}-{{ y }} {% endmacro %}"
    "{% macro wrap() %}<{{ caller(7) }}>{% endmacro %}"
)
BLOCKS = [
    ("{% for i in xs %}{{ i }}", "{{ loop.index }}{{ loop.cycle('a', 'b') }}{% endfor %}"),
    ("{%- for i in xs if i > 1 -%}\n ", " \n{%- else %}none{% endfor -%} "),
    ("{% for k, v in d.items() %}{{ k }}", "{{ v }}{% endfor %}"),
    ("{% if xs %}", "{% elif p %}no{% else %}no{% endif %}"),
    ("{% call(n) wrap() %}{{ n }}", "{% endcall %}"),
    ("{% set held %}", "{% endset %}{{ held }}{{ held | length }}"),
    ("{% set held | upper %}", "{% endset %}{{ held }}"),
    ("{% filter trim | replace('1', '2') %}", "{% endfilter %}"),
    ("{% with p = 'cr3' %}", "{% endwith %}{{ p }}"),
    ("{% macro inner() %}", "{% endmacro %}{{ inner() }}{{ inner() | trim }}{{ inner() ~ 1 }}"),
    ("{% for t in [[[], []], []] recursive %}{{ loop.depth }}", "({{ loop(t) }}){% endfor %}"),
]
LEAVES = [
    *("NOP;;\n", "  \n\t", "{{ p }}", "{{p}}{{ p }}", " {{- p -}} ", "{{ d.a }}.L", "{{ xs }}"),
    *("{# {{ p }} #}", " {#- c -#} ", "{%+ if p +%} {% endif %}", "{{ true }}{{ None }}{{ typo }}"),
    *("{% raw %}{{ p }} {% x %}{% endraw %}", " {%- raw -%} {{ p }} {%- endraw -%} "),
    *("{{ '{{ p }}' }}", "{{ {'k': {'k': p}}.k.k }}", "{ {{ p }} }", "{{ p }}}", "\0{ p }}"),
    *("{{ m(1) }}", "{{ m(p, y=m(3)) }}", "{{ m(1) | lower }}", "{{ m(1).split()[1] }}"),
    *("{{ 'yes' if m(1) == ' M 1-2 ' }}", "{% set r = m(5) %}{{ r }}{{ r * 2 }}", "{{ 1 if 0 }}"),
    *("{% include 'part.j2' %}", "{% include ['no', 'part.j2'] %}", "caf\xe9 \U0001f600\u2028"),
    "{% include 'no' ignore missing %}",
    "{% import 'ops.j2' as ops %}{{ ops.bump(p) }}{{ ops.base }}",
    "{% from 'ops.j2' import bump as b %}{{ b('lr2') }}",
    "{% import 'sub/context.j2' as c with context %}{{ c.m() }}",
    "{% set ns = namespace(n=0) %}{% for i in xs %}{% set ns.n = ns.n + i %}{% endfor %}{{ ns.n }}",
    "{% macro v() %}{{ varargs }}{{ kwargs }}{% endmacro %}{{ v(1, a=2) }}",
]
EXPRESSIONS = """
    xs|sort|join(', ');  xs|map('string')|list;  xs|select('odd')|sum;  xs|max - xs|min;  xs|length
    xs|batch(2, 0)|list;  xs|slice(2)|list;  xs|reverse|first;  xs|unique|list;  d|dictsort;  d|items|list
    [d]|map(attribute='a')|list;  [d]|selectattr('a', 'eq', 1)|list;  [d]|groupby('a')|map(attribute='grouper')|list
    '%#06x'|format(255);  '%d:%s' % (1, p);  '{:>4}{:02d}'.format(p, 3);  '0x10'|int(base=16);  2.5|round(0, 'ceil')|int
    p|upper;  p|safe;  p|e;  p|center(9);  p|truncate(5);  p|wordwrap(2);  p|title;  'a\\nb'|indent(2);  d|tojson;  d|pprint
    p[2:]|int + 1;  p.startswith('lr');  p.zfill(5);  p.ljust(6);  p.rstrip('0123456789');  p.split('r');  p.rfind('1')
    '-'.join(['a', 'b']);  p.replace('lr', 'lrd');  p.isnumeric();  p|attr('upper') is callable;  p|list;  p * 3
    (255).bit_length();  (258).to_bytes(2, 'little')|list;  (2 ** 128 - 1) // 3;  -7 % 4;  (1.5).is_integer();  -3|abs
    xs.append(4) or xs;  xs.extend([5]) or xs;  xs.pop();  xs.index(1);  xs[::-1];  xs + xs;  [0] * 128;  1 in xs
    d.get('c', 0);  d.update(c=3) or d;  d.keys()|list;  dict(d, z=1);  range(9, 0, -3)|list;  range(2, 5).start
    cycler(1, 2).next();  joiner('|')();  m.name;  6 is divisibleby 3;  p is string;  range(100000)|sum;  1 < 2 < 3
"""  # noqa: E501


def plain(text):
    return jinja2.Environment(loader=jinja2.DictLoader(FILES)).from_string(text).render()


def assert_true_to_source(expansion):
    assert expansion.starts[-1] == len(expansion.text)
    for piece, start in zip(expansion.pieces, expansion.starts, strict=False):
        if piece.literal:
            assert expansion.text[start : start + piece.length] == piece.span.text
        else:
            assert piece.span.text[:2] in ("{{", "{%") and piece.span.text[-2:] in ("}}", "%}")


def random_template(rng, depth):
    def part():
        if depth == 0 or rng.random() < 0.5:
            return rng.choice(LEAVES)
        opening, closing = rng.choice(BLOCKS)
        return opening + random_template(rng, depth - 1) + closing

    return "".join(part() for _ in range(rng.randint(1, 3)))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "kernel/sub").mkdir(parents=True)
    for name, text in FILES.items():
        (tmp_path / "kernel" / name).write_text(text)
    return tmp_path / "kernel"


def test_expansion_equals_jinjas(folder):
    rng = random.Random(0)
    nested = [random_template(rng, 3) for _ in range(60)]
    for text in (PRELUDE + text for text in (*LEAVES, *nested)):
        expansion = expand(Source(text), folders=[folder])
        assert (expansion.text, expansion.errors) == (plain(text), ()), text
        assert_true_to_source(expansion)


@pytest.mark.parametrize("line", EXPRESSIONS.strip().splitlines())
def test_the_sandbox_allows_what_an_author_might_use(line):
    text = PRELUDE + " ".join(f"{{{{ {expression} }}}}" for expression in line.split(";  "))
    expansion = expand(Source(text))
    assert (expansion.text, expansion.errors) == (plain(text), ())


def test_every_mapped_word_is_the_sources():
    for isa, text in TEMPLATES:
        listing = ipu_lang.assemble(text, isa).listing
        assert_true_to_source(listing.expansion)
        for entry in (entry for bundle in listing.bundles for entry in bundle.entries):
            for word in (entry.statement.mnemonic, *entry.statement.operands):
                origin = listing.origin(word)
                assert origin.span.text == word.text if origin.literal else "{" in origin.span.text


def test_frames_lead_from_an_included_macro_to_the_loop(folder):
    text = "{% from 'ops.j2' import bump %}\n{% for r in ['lr7'] %}\n{{ bump(r) }}{% endfor %}"
    origin = ipu_lang.assemble(text, path=folder / "k.asm").listing.origin_of(0)
    assert (origin.span.source.path.name, origin.span.line) == ("ops.j2", 2)
    assert [(f.kind, f.site.line, f.variables) for f in origin.frames] == [
        ("macro", 3, {"r": "lr7"}),
        ("loop", 2, {"r": "lr7"}),
    ]


@pytest.mark.parametrize("tag", ["include {!r}", "include {!r} ignore missing", "import {!r} as x"])
def test_includes_stay_inside_their_folders(folder, tag):
    outside = folder.parent / "outside.j2"
    outside.write_text("NOP;;")
    symlink(folder / "link.j2", outside)
    symlink(folder / "door", folder.parent)
    names = ["../outside.j2", "sub/../../outside.j2", "..\\outside.j2", str(outside), "C:x"]
    for name in (*names, "link.j2", "door/outside.j2"):
        expansion = expand(Source(f"{{% {tag.format(name)} %}}"), folders=[folder])
        [error] = expansion.errors
        assert "leads out" in error.message
        assert not expansion.included


def test_an_include_that_is_no_file_is_not_found(folder):
    symlink(folder / "loop", folder / "loop")
    for name in ("sub", "", "part.j2/x", "loop", "x" * 5000, "a\0b"):
        [error] = expand(Source(f"{{% include {name!r} %}}"), folders=[folder]).errors
        assert error.problem.startswith(("cannot find", "cannot read")), error.problem


def test_an_error_in_an_included_file_is_reported_there(folder):
    (folder / "bad.j2").write_text("NOP;;\nINC lr0 {{ 1 + }};;")
    [error] = expand(Source("\n{% include 'bad.j2' %}"), folders=[folder]).errors
    assert (error.file, error.line) == (str(folder / "bad.j2"), 2)
    assert [place.span.text for place in error.related] == ["{% include 'bad.j2' %}"]


@pytest.mark.parametrize(
    "expression",
    ["''.__class__", "''['__class__']", "''|attr('__class__')", "'{0.__class__}'.format(1)",
     "[1]|map(attribute='__class__')|list", "range.__globals__", "cycler.reset", "m._func",
     "([1]|select).gi_frame", "m().pieces", "[1]|random"],
)  # fmt: skip
def test_the_sandbox_refuses(expression):
    text = f"{{% macro m() %}}x{{% endmacro %}}{{{{ {expression} }}}}"
    [error] = expand(Source(text)).errors
    assert "a template may not use" in error.problem


def test_a_template_cannot_change_its_callers_values():
    define = {"rows": [1]}
    assert expand(Source("{% set _ = rows.append(2) %}{{ rows }}"), define).text == "[1, 2]"
    assert define == {"rows": [1]}
