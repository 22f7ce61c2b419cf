from base64 import b64decode

import pytest

import ipu_lang
from ipu_lang.source import Source
from tests.conformance.cases import all_cases, name_of

CASES = all_cases("assemble")
ACCEPTED = [case for case in CASES if "binary" in case]
REFUSED = [case for case in CASES if "error" in case]


def assemble(case, tmp_path_factory):
    path = None
    if "files" in case or "kernel_toml" in case:
        folder = tmp_path_factory.mktemp("kernels") / "family" / "kernel"
        files = dict(case.get("files", {}))
        if "kernel_toml" in case:
            files["kernel.toml"] = case["kernel_toml"]
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        path = folder / "kernel.asm"
    target = case.get("target", "emulator")
    return ipu_lang.assemble(case["source"], case["isa"], case.get("defines"), path, target=target)


# A few binaries are valid in a later revision too, and must still be read as their own.
@pytest.mark.filterwarnings("ignore::ipu_lang.binary.detection.AmbiguousRevisionWarning")
@pytest.mark.parametrize("case", ACCEPTED, ids=name_of)
def test_a_valid_source_gives_the_expected_machine_code(case, tmp_path_factory):
    program = assemble(case, tmp_path_factory)
    assert program.binary == b64decode(case["binary"])
    if "target" not in case:
        assert ipu_lang.Program.from_binary(program.binary) == program
        assert ipu_lang.Program.from_mem(program.mem) == program
        assert ipu_lang.assemble(ipu_lang.disassemble(program)) == program


@pytest.mark.parametrize("case", REFUSED, ids=name_of)
def test_an_invalid_source_gives_the_expected_error(case, tmp_path_factory):
    with pytest.raises(ipu_lang.AssemblyError) as refusal:
        assemble(case, tmp_path_factory)
    [error] = [d for d in refusal.value.diagnostics if d.severity == "error"]
    expected = case["error"]
    assert (error.code, error.line) == (expected["kind"], expected["line"])
    if expected["token"] is not None:
        line = Source.of(case["source"]).line_span(error.line).text
        assert line[error.column - 1 : error.end_column - 1] == expected["token"]
