"""The analysis results that a lint rule works on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

from ipu_lang.analysis import Analysis
from ipu_lang.assembler.listing import ListingBundle
from ipu_lang.diagnostics import Related, errors
from ipu_lang.flow import Flow
from ipu_lang.flow.constants import Constants
from ipu_lang.flow.use_def import UseDef
from ipu_lang.isa.effects import overlap
from ipu_lang.isa.operands import Operand, OperandType
from ipu_lang.isa.registers import Place
from ipu_lang.isa.revision import Slot
from ipu_lang.isa.semantics import Caution, CautionKind, Read, Setup
from ipu_lang.syntax.tree import Statement, Word
from ipu_lang.templates import Origin

_MAX_SOURCES = 3


class Context:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.listing = analysis, analysis.listing
        self.revision, self.pipeline = analysis.revision, analysis.revision.pipeline
        self.flow = Flow.of(self.listing)

    @cached_property
    def bundles(self) -> list[tuple[ListingBundle, UseDef]]:
        """Those in which every instruction assembled."""
        pairs = zip(self.listing.bundles, self.flow.steps, strict=True)
        return [(bundle, step) for bundle, step in pairs if bundle.is_complete]

    @property
    def is_rendered(self) -> bool:
        """Whether the text is all there. A lost piece can make anything look wrong."""
        return not any(d.code in ("template", "config") for d in errors(self.analysis.diagnostics))

    @cached_property
    def is_whole(self) -> bool:
        """Whether the flow is that of the program as its author meant it."""
        return (
            len(self.bundles) == len(self.listing.bundles)
            # What has a safe fix, such as a comma, the parser has read as the author meant it.
            and all(
                d.code == "syntax" and d.fix and not d.fix.guess
                for d in errors(self.analysis.diagnostics)
            )
            and all(self._runs(bundle, step) for bundle, step in self.bundles)
        )

    def known_at(self, address: int) -> Constants:
        """What is known of the registers whenever a bundle starts."""
        nothing = self.flow.at_entry
        return self.flow.constants.get(address, nothing) if self.is_whole else nothing

    def operands(
        self, wanted: Callable[[OperandType], bool]
    ) -> Iterator[tuple[Statement, Operand, Word]]:
        """Each operand of a wanted type, as it is written."""
        instructions = self.revision.instructions
        having = {i for i in instructions if any(wanted(operand.type) for operand in i.operands)}
        for entry in (entry for bundle in self.listing.bundles for entry in bundle.entries):
            if entry.operation and entry.operation.instruction in having:
                pairs = zip(
                    entry.operation.instruction.operands, entry.statement.operands, strict=True
                )
                yield from ((entry.statement, o, word) for o, word in pairs if wanted(o.type))

    # ---- Modes

    @cached_property
    def setups(self) -> list[Setup]:
        """One for each mode in which the program may run: all, unless its case names one."""
        case, modes = self.analysis.settings.case, self.revision.modes
        named = (
            modes.get(case.mode or "") if case and self.revision.mode_cr not in case.cr else None
        )
        return [Setup(self.revision, mode) for mode in ([named] if named else modes.values())]

    def cautions(self, kind: CautionKind) -> Iterator[tuple[ListingBundle, Caution]]:
        """Yield the cautions of one kind that are known to apply."""
        for bundle, step in self.bundles:
            for caution in step.meaning.cautions:
                if caution.kind is kind and self.known_at(bundle.address).value(caution.when):
                    yield bundle, caution

    # ---- Reads and writes

    def reads_from_before(self, *names: str) -> Iterator[tuple[ListingBundle, Read]]:
        """Each read of these registers that no write in its own bundle supplies."""
        wanted = self.flow.register_set(*names)
        for bundle, step in self.bundles:
            if step.needs & wanted:
                yield from ((bundle, read) for read, held in step.incoming.items() if held & wanted)

    def writes_seen(self, bundle: ListingBundle, read: Read, message: str) -> list[Related]:
        """The instructions whose write a read may get."""
        addresses = self.flow.sources_of(bundle.address, read.place.name, read.slot)[:_MAX_SOURCES]
        return [Related(self.writer(address, read.place).span, message) for address in addresses]

    # ---- Places in the source

    def writer(self, address: int, place: Place) -> Origin:
        """The instruction of a bundle that writes a register."""
        writes = self.flow.steps[address].meaning.writes
        slot = next(write.slot for write in writes if overlap(write.place, place))
        return self.instruction(self.listing.bundles[address], slot)

    def instruction(self, bundle: ListingBundle, slot: Slot) -> Origin:
        return self.listing.origin((bundle.entry_in(slot) or bundle.entries[0]).statement)

    def mnemonic(self, bundle: ListingBundle, slot: Slot) -> str:
        """For a message: quoted, and as the author wrote it."""
        return f"`{(bundle.entry_in(slot) or bundle.entries[0]).statement.mnemonic.text}`"

    def whole_bundle(self, bundle: ListingBundle) -> Origin:
        first, last = (self.listing.origin(bundle.syntax.statements[i]) for i in (0, -1))
        span, end = first.span, last.span
        if first.frame is not last.frame or span.source is not end.source or end.end < span.end:
            return first
        return Origin(span.source.span(span.start, end.end), first.frame, literal=False)

    @staticmethod
    def _runs(bundle: ListingBundle, step: UseDef) -> bool:
        """False if an instruction has no behaviour, for an operand that is reserved."""
        running = {operation.slot for operation in step.meaning.operations}
        written = (entry for entry in bundle.entries if entry.instruction)
        return all(e.slot in running or (e.instruction and e.instruction.is_nop) for e in written)
