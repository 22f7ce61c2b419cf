"""With one token of a working kernel damaged, `--fix` leaves an error or restores the binary."""

import random
import re
import shutil
import string

import pytest
from click.testing import CliRunner

import ipu_lang
from ipu_cli import main
from tests.conftest import ROOT

TOKEN = re.compile(r"\{#.*?#\}|#[^\n]*|\{[{%]-?|-?[}%]\}|;;|[\w.]+|\S", re.DOTALL)
WHOLE = re.compile(r"\{#.*?#\}|#[^\n]*|\{[{%].*?[}%]\}|;;|[\w.]+:?|\S", re.DOTALL)
"""Takes a tag, or a label with its colon, as one token."""


def misspell(word, rng):
    at = rng.randrange(len(word))
    before, letter, after = word[:at], word[at], word[at + 1 :]
    alike = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
    other = rng.choice(next((kind for kind in alike if letter in kind), ";:,.'"))
    edits = (after, letter * 2 + after, other + after, letter + other + after)
    return rng.choice(
        [
            *(before + edit for edit in edits),
            before + after[:1] + letter + after[1:],
            word.swapcase(),
        ]
    )


def damage(text, rng):
    pattern = rng.choice([TOKEN, WHOLE])
    tokens = [t for t in pattern.finditer(text) if not t[0].startswith(("#", "{#"))]
    # Separators and labels are few, and their fixes are the most dangerous.
    weights = [4 if t[0].endswith((";", ":")) else 1 for t in tokens[:-1]]
    [index] = rng.choices(range(len(weights)), weights)
    token, following = tokens[index : index + 2]
    before, word, after = text[: token.start()], token[0], text[token.end() :]
    match rng.choice(["delete", "misspell", "misspell", "duplicate", "swap"]):
        case "delete":
            return before + after
        case "misspell" if not word.startswith("{"):
            return before + misspell(word, rng) + after
        case "duplicate":
            return before + word + rng.choice(["", " "]) + word + after
    between = text[token.end() : following.start()]
    return before + following[0] + between + word + text[following.end() :]


def ipu(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def binary(path):
    return ipu_lang.assemble(path.read_text(), path=path).words


@pytest.fixture
def kernels(tmp_path):
    ipu("new", tmp_path / "starter")
    shutil.copytree(ROOT / "tests/lang/lints/kernels", tmp_path / "lints")
    for path in (ROOT / "examples/kernels").iterdir():
        if path.suffix in (".asm", ".toml"):
            shutil.copy(path, tmp_path)
    shutil.copy(ROOT / "emulator/ipu_apps/fully_connected/fully_connected.asm", tmp_path / "lints")
    return sorted(tmp_path.rglob("*.asm"))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 9))]
)
def test_fix_never_gives_another_program(kernels, seed):
    rng, restored, wrong = random.Random(seed), 0, []
    for path in kernels:
        text, original = path.read_text(), binary(path)
        for _ in range(8):
            path.write_text(damaged := damage(text, rng))
            result = ipu("check", "--fix", path)
            if result.exit_code == 0 and path.read_text() != damaged:
                restored += 1
                if binary(path) != original:
                    lines = set(damaged.splitlines()) - set(text.splitlines())
                    wrong.append((path.name, lines, result.stderr))
        path.write_text(text)
    assert wrong == []
    assert restored > 0
