"""Damaged templates and kernels, a token at a time. The slow rounds go on from the quick ones."""

import random
import re

import pytest

from ipu_lang.analysis import analyse
from ipu_lang.formatter import FormatError, format_source
from ipu_lang.lints import diagnose
from ipu_lang.lints.apply_fixes import fixed
from ipu_lang.source import Source
from ipu_lang.templates import expand
from tests.conftest import ROOT
from tests.lang.test_properties import SPLINTERS, assert_sound
from tests.lang.test_templates import (
    FILES,
    PRELUDE,
    assert_true_to_source,
    plain,
    random_template,
)

KERNELS = sorted((ROOT / "tests/lang/lints/kernels").glob("*.asm"))
SLIPS = [
    *(splinter for splinter in SPLINTERS if len(splinter) < 100),
    *("{{-", "-}}", "{%+", "+%}", "{% endraw %}", "{% endif %}", "{% endmacro %}", "{{ p.x }}"),
    *("{{ loop }}", "{% set p = 1 %}", "{% print p %}", " if ", " not ", " is ", *"()[]|~\f\x85"),
]
seeds = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]
)


def damaged(rng, text):
    for _ in range(rng.choice([1, 1, 2, 3])):
        tokens = re.findall(r"\{[{%#]|[}%#]\}|\w+|\s+|\S", text)
        at, other = rng.randint(0, len(tokens)), rng.randint(0, len(tokens))
        copy = "".join(tokens[other : other + rng.randint(1, 12)])
        tokens[at : at + rng.choice([0, 0, 1, 2, 8])] = rng.choice([rng.choice(SLIPS), copy, ""])
        text = "".join(tokens)
    return text


@seeds
def test_the_mapper_accepts_and_renders_just_what_jinja_does(seed, tmp_path):
    (tmp_path / "sub").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    rng = random.Random(seed)
    for _ in range(60):
        source = Source.of(PRELUDE + damaged(rng, random_template(rng, 2)))
        expansion = expand(source, folders=[tmp_path])
        try:
            expected = plain(source.text)
        except Exception:
            assert expansion.errors, source.text
        else:
            assert (expansion.text, expansion.errors) == (expected, ()), source.text
            assert_true_to_source(expansion)


@seeds
def test_a_damaged_kernel_is_checked_fixed_and_formatted(seed):
    def findings(text):
        return sorted(d.code for d in diagnose(analyse(Source.of(text))))

    rng = random.Random(seed)
    for _ in range(12):
        assert_sound(text := damaged(rng, rng.choice(KERNELS).read_text("utf-8")))
        mended = fixed(Source.of(text), lambda s: diagnose(analyse(s)), unsafe=True).source
        try:
            tidy = format_source(analyse(mended))
        except FormatError as error:
            assert error.diagnostics, text
        else:
            assert findings(tidy) == findings(mended.text), text
            assert format_source(analyse(Source(tidy))) == tidy, text
