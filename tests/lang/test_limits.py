"""Runaway templates are refused with a message that names the limit."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import ipu_lang
from ipu_lang.source import MAX_SIZE
from ipu_lang.templates import sandbox

BIG = "{% set s = 'ab ' * 2000000 %}"


def repeated(statement, start):
    loop = f"{{% for i in range(200) %}}{{% set n.v = {statement} %}}{{% endfor %}}"
    return f"{{% set n = namespace(v={start}) %}}{loop}{{{{ n.v }}}}"


TOO_LARGE = [
    *(f"{{{{ {expression} }}}}" for expression in (
        "'a' * 10**10", "[0] * 10**10", "'%9999999999d' % 1", "'%*d' % (10**10, 1)",
        "'{:9999999999}'.format(1)", "'{:{}}'.format(1, 10**10)", "'%9999999999d'|format(1)",
        "'a'.ljust(10**10)", "'a'|center(10**10)", "'a\\nb'|indent(10**10)",
        "'\\t'.expandtabs(10**9)", "(1).to_bytes(10**10, 'big')", "[1]|batch(10**10, 0)|list",
        "[1]|slice(10**10)|list", "[[1]]|tojson(10**10)", "[[0] * 100000] * 100000",
        "range(100000)|join('a' * 100000)", "('a' * 100000).replace('a', 'b' * 100000)",
    )),
    *(f"{BIG}{{{{ {expression} }}}}" for expression in (
        "s ~ s", "s + s", "s|sort", "s|wordwrap(1)", "s.strip(s)", "s.rfind(s)", "s.join(s)",
    )),
    BIG + "{{ s }}{{ s }}",
    BIG + "{% set l = [] %}{% for i in range(999) %}{{ l.append(s ~ i) }}{% endfor %}",
    BIG + "{% set l = [] %}{% for i in range(999) %}{{ l.append(s.split()) }}{% endfor %}",
    "{% for i in range(100000) %}" + "NOP;; " * 100 + "{% endfor %}",
    repeated("n.v ~ n.v", "'a'"),
    repeated("n.v + n.v", "[1]"),
    repeated("[n.v, n.v]", "1"),
]  # fmt: skip
REFUSALS = [
    *((text, "limit of 8 MB") for text in TOO_LARGE),
    ("{{ 9 ** (9 ** 9) }}", "limit of 16384 bits"),
    (repeated("n.v * n.v", "3"), "limit of 16384 bits"),
    ("{{ range(10**30)|list }}", "limit of 100,000 numbers"),
    ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "limit of 64"),
    ("{% for i in [1] recursive %}{{ loop([1]) }}{% endfor %}", "limit of 64"),
    ("{{ a }}" * 100_001, "limit of 100,000 tags"),
    ("{% set a = 1 %}" * 5001, "limit of 5,000 statements"),
    ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "nested too deeply"),
    ("{% if 1 %}" * 200 + "{% endif %}" * 200, "nested too deeply"),
    ("NOP;;" * 1025, "the limit is 1024"),
    ("#" * (MAX_SIZE + 1), "limit of 8 MB"),
]

CHILD = """
import json, sys
import ipu_lang
try:
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))
except ImportError:
    pass
print(json.dumps([[d.message for d in ipu_lang.check(text)] for text in json.load(sys.stdin)]))
"""


@pytest.mark.slow
def test_each_limit_holds_under_a_memory_cap():
    texts = json.dumps([text for text, _ in REFUSALS])
    child = subprocess.run(
        [sys.executable, "-c", CHILD], input=texts, capture_output=True, text=True, timeout=120
    )
    assert child.returncode == 0, child.stderr
    for (text, limit), messages in zip(REFUSALS, json.loads(child.stdout), strict=True):
        assert any(limit in message for message in messages), (text[:200], messages)


ENDLESS = [
    "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
    "{% for i in range(99999) %}{% for j in range(99999) if false %}{% endfor %}{% endfor %}",
    "{% set l = [1] %}{% for i in l %}{% set _ = l.append(1) %}{% endfor %}",
    "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
    "{% for i in range(99999) %}{% set _ = range(99999)|map('abs')|sum %}{% endfor %}",
]


def test_the_deadline_holds_in_threads(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.2)
    with ThreadPoolExecutor(len(ENDLESS)) as pool:
        for [error] in pool.map(ipu_lang.check, ENDLESS):
            assert "longer than the limit of 0.2 s" in error.message


@pytest.mark.parametrize(("depth", "refused"), [(64, False), (65, True)])
def test_the_depth_limit_is_exact(depth, refused):
    macro = "{% macro m(n) %}{% if n > 1 %}{{ m(n - 1) }}{% else %}BKPT{% endif %}{% endmacro %}"
    assert bool(ipu_lang.check(macro + f"{{{{ m({depth}) }}}}")) == refused


def test_a_file_that_includes_itself(tmp_path):
    (tmp_path / "k.asm").write_text(text := "{% include 'k.asm' %}")
    [error] = ipu_lang.check(text, path=tmp_path / "k.asm")
    assert "limit of 64" in error.message


def test_an_included_file_has_the_size_limit_too(tmp_path):
    (tmp_path / "big.j2").write_text("#" * (MAX_SIZE + 1))
    [error] = ipu_lang.check("{% include 'big.j2' %}", path=tmp_path / "k.asm")
    assert "big.j2 is larger than the limit of 8 MB" in error.message
