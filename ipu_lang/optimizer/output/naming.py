"""Names for the optimized program's registers and labels, made from the author's own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from ipu_lang.assembler.listing import Listing
from ipu_lang.binary.disassembler import label_names
from ipu_lang.binary.program import Program
from ipu_lang.isa.encoding import Operation
from ipu_lang.isa.operands import Field
from ipu_lang.isa.registers import Place
from ipu_lang.optimizer.ir.blocks import BlockId, Role, Scheduled, SourceOp
from ipu_lang.optimizer.ir.effects import is_lr
from ipu_lang.optimizer.output.comments import assignments
from ipu_lang.optimizer.output.labels import new_addresses
from ipu_lang.optimizer.output.layout import OutputBundle
from ipu_lang.records import record
from ipu_lang.syntax.tree import Word

_NAME_TAG = re.compile(r"\{\{[-+]?\s*([^\W\d][\w.]*)\s*-?\}\}")


@record
class Alias:
    name: str
    register: str
    remark: str = ""
    """For a register that the optimizer chose, what it holds."""


class RegisterNames:
    """A register has one name in each block: that of the operand that it serves there."""

    def __init__(self, listing: Listing | None, bundles: Sequence[OutputBundle]) -> None:
        self.listing = listing
        self.aliases: dict[Alias, Alias] = {}
        """Those that are in use, each with a unique name."""
        self._authors: dict[str, Alias] = {}
        written = listing.bundles if listing else ()
        for entry in (entry for bundle in written for entry in bundle.entries):
            assert entry.operation
            for word, place in zip(entry.statement.operands, entry.operation.meanings, strict=True):
                if isinstance(place, Place) and (name := self._written_name(word)):
                    self._authors.setdefault(place.name, Alias(name, place.name))
        for name, value in assignments(listing.expansion.source).items() if listing else ():
            if name.isidentifier():  # one that is only ever passed to a macro
                register = value.text.strip("\"'")
                self._authors.setdefault(register, Alias(name, register))
        self._by_block: dict[BlockId, dict[str, Alias]] = {}
        self._in_source: set[str] = set()
        for bundle in bundles:
            names = self._by_block.setdefault(bundle.block, {})
            for item in bundle.instructions:
                for alias in self._operand_names(item):
                    rival = names.get(alias.register)
                    if rival is None or (rival.remark and not alias.remark):
                        names[alias.register] = alias
                if item.source:
                    self._in_source.update(place.name for place in _places(item.source.operation))

    def of(self, block: BlockId, item: Scheduled) -> dict[str, str]:
        """Name the registers of an instruction, those that have a name."""
        own = {alias.register: alias for alias in self._operand_names(item)}
        names = {}
        for place in _places(item.operation):
            alias = self._of_lr(block, place) if is_lr(place) else own.get(place.name)
            if alias := alias or self._authors.get(place.name):
                taken = {other.name for other in self.aliases.values()}
                unique = replace(alias, name=_unique(alias.name, taken))
                names[place.name] = self.aliases.setdefault(alias, unique).name
        return {register: name for register, name in names.items() if name != register}

    def _of_lr(self, block: BlockId, place: Place) -> Alias | None:
        """Where a block only computes an LR, name it after its next use, or else its last."""
        blocks = list(self._by_block)
        position = blocks.index(block)
        for other in (*blocks[position:], *reversed(blocks[:position])):
            if alias := self._by_block[other].get(place.name):
                return alias
        if place.name in self._in_source:
            return None
        return Alias("temporary", place.name, "an intermediate value")

    def _operand_names(self, item: Scheduled) -> Iterator[Alias]:
        """Name the operands of one of the author's instructions after those that it had."""
        source, operation = item.source, item.operation
        if source is None or operation.slot.kind == "lr":
            return
        if operation.instruction is not source.operation.instruction:
            return
        written_names = self._written_names(source)
        for old, new in zip(source.operation.meanings, operation.meanings, strict=True):
            if not (isinstance(old, Place) and isinstance(new, Place)):
                continue
            written = written_names.get(old.operand.field)
            author = self._authors.get(old.name) or Alias(old.name, old.name)
            author = Alias(written, old.name) if written else author
            if new.name == old.name:
                yield author
            elif is_lr(new) and is_lr(old):
                yield Alias(f"{author.name}_copy", new.name, f"stands in for {author.name}")

    def _written_names(self, source: SourceOp) -> dict[Field, str | None]:
        """By field, as a pseudo-instruction may have fewer operands, or have them swapped."""
        bundle = self.listing.bundles[source.address] if self.listing else None
        entry = bundle.entry_in(source.operation.slot) if bundle else None
        if entry is None or entry.instruction is None:
            return {}
        pairs = zip(entry.instruction.operands, entry.statement.operands, strict=True)
        return {operand.field: self._written_name(word) for operand, word in pairs}

    def _written_name(self, word: Word) -> str | None:
        """Find the alias that printed a word. A macro's argument is none."""
        assert self.listing
        origin = self.listing.origin(word)
        tag = None if origin.literal else _NAME_TAG.fullmatch(origin.span.text)
        if tag is None or any(tag[1].partition(".")[0] in f.variables for f in origin.frames):
            return None
        return tag[1].replace(".", "_")


def _places(operation: Operation) -> list[Place]:
    return [meaning for meaning in operation.meanings if isinstance(meaning, Place)]


def name_labels(source: Program, bundles: Sequence[OutputBundle]) -> dict[int, list[str]]:
    """Name the author's labels, each prologue and epilogue, and any other branch target."""
    written = label_names(source)
    if source.listing:
        written = {label.address: label.word.text for label in source.listing.labels}
    written = {at: f"local_{name}" if name.isdigit() else name for at, name in written.items()}
    names: dict[int, list[str]] = {}
    taken: set[str] = set()

    def add(address: int, stem: str) -> None:
        taken.add(name := _unique(stem, taken))
        names.setdefault(address, []).append(name)

    def stem_of(block: BlockId) -> str:
        loop = written.get(block.address, f"bundle_{block.address}")
        is_numbered = block.passes > (block.role is Role.PROLOGUE)
        return "_".join(filter(None, (loop, block.role.value, str(block.passes) * is_numbered)))

    addresses = new_addresses(bundles)
    starts = {bundle.block: address for address, bundle in reversed(list(enumerate(bundles)))}
    for old in sorted(written.keys() & addresses.keys(), key=lambda at: BlockId(at) not in starts):
        add(addresses[old], written[old])
    parts = {block: address for block, address in starts.items() if block.role is not Role.BODY}
    for address, bundle in enumerate(bundles):
        for stage in filter(None, (item.stage for item in bundle.instructions)):
            if stage.part.role is not Role.BODY:
                parts.setdefault(stage.part, address)
    for part, address in sorted(parts.items(), key=lambda item: item[1]):
        add(address, stem_of(part))
    for bundle in bundles:
        for operation in (item.operation for item in bundle.instructions):
            for operand, code in zip(operation.instruction.operands, operation.codes, strict=True):
                if operand.type.is_target and code not in names and code < len(bundles):
                    add(code, stem_of(bundles[code].block))
    return names


def _unique(stem: str, taken: set[str]) -> str:
    candidates = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in candidates if name not in taken)
