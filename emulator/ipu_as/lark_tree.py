"""Assembling and disassembling, under the reference assembler's names."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

import ipu_lang
from ipu_lang import AssemblyError, Program
from ipu_lang.binary.disassembler import bundle_text, label_names
from ipu_lang.files import write_whole
from ipu_lang.isa import HOST_DEFAULT, revision_from_environment, revision_named
from ipu_lang.source import Source, StrPath


class SourceError(AssemblyError, SystemExit):
    """Callers of the reference know a bad source as an exit with status 1."""


def assemble(text: str) -> list[int]:
    """The word of each bundle. Prints what is wrong with a bad source, and raises `SourceError`."""
    return list(_program(text).words)


def assemble_to_bin_file(text: str, output_path: StrPath) -> None:
    write_whole(output_path, _program(text).binary)


def assemble_to_mem_file(text: str, output_path: StrPath) -> None:
    write_whole(output_path, _program(text).mem)


def disassemble(program: Sequence[int]) -> list[str]:
    """The source of each bundle, with its label. The first also names the revision."""
    if not len(program):
        return []
    code = Program.from_words(program, revision_from_environment())
    labels = label_names(code)
    texts = [bundle_text(code.revision, word, at, labels) for at, word in enumerate(code.words)]
    for address, label in labels.items():
        texts[address] = f"{label}: {texts[address]}"
    return [f"# ipu: isa={code.isa}\n{texts[0]}", *texts[1:]]


def disassemble_from_bin_file(input_path: StrPath, output_path: StrPath) -> None:
    program = Program.from_binary(Path(input_path).read_bytes(), revision_from_environment())
    write_whole(output_path, ipu_lang.disassemble(program))


def disassemble_from_mem_file(input_path: StrPath, output_path: StrPath) -> None:
    program = Program.from_mem(Source.read(input_path).text, revision_from_environment())
    write_whole(output_path, ipu_lang.disassemble(program))


def instruction_aligned_bytes_len() -> int:
    """The size of a bundle in a `.bin`, in the default revision."""
    return revision_named(revision_from_environment() or HOST_DEFAULT).word_bytes


def _program(text: str) -> Program:
    try:
        return ipu_lang.assemble(text)
    except AssemblyError as error:
        print(error, file=sys.stderr)  # Python ends silently on an exit that nothing catches
        refusal = SourceError(error.diagnostics)
        refusal.code = 1
        raise refusal from None
