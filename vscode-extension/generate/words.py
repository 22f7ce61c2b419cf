"""The words that the grammars colour, of every revision: a grammar cannot tell a file's."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ipu_lang.isa import REVISIONS
from ipu_lang.isa.registers import Place


class Words(NamedTuple):
    """Each list is sorted, and in lower case."""

    mnemonics: list[str]
    registers: list[str]
    options: list[str]


def words() -> Words:
    instructions = [i for revision in REVISIONS.values() for i in revision.instructions]
    types = {operand.type for i in instructions for operand in i.operands}
    meanings = [meaning for type in types for meaning in type.names.values()]
    reserved = {word for type in types for word in type.reserved}
    return Words(
        mnemonics=_listed(i.mnemonic for i in instructions),
        registers=_listed(m.name for m in meanings if isinstance(m, Place)),
        options=_listed({m for m in meanings if isinstance(m, str) and not m.isdigit()} - reserved),
    )


def _listed(names: Iterable[str]) -> list[str]:
    return sorted({name.lower() for name in names})
