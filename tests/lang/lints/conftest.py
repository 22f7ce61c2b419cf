import pytest

import ipu_lang
from tests import annotated


@pytest.fixture
def check(request):
    """`annotated.check`, for the rules that the test's module names in `CODES` and any error."""

    def diagnose(text, **options):
        found = ipu_lang.check(text, **options)
        return [d for d in found if d.code in request.module.CODES or d.severity == "error"]

    return lambda text, **options: annotated.check(text, diagnose, **options)


@pytest.fixture
def with_case(tmp_path):
    """The path of a program whose case in `ipu.toml` has these lines."""

    def write(lines):
        (tmp_path / "k.asm").touch()
        (tmp_path / "ipu.toml").write_text(f'[[case]]\nprogram = "k.asm"\n{lines}\n')
        return tmp_path / "k.asm"

    return write
