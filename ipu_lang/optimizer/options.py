"""What the author allows the optimizer to assume and to change."""

from __future__ import annotations

from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import AssemblyError, Diagnostic, did_you_mean, quoted
from ipu_lang.isa import Revision
from ipu_lang.optimizer.cleanup.dead_code import Live
from ipu_lang.optimizer.ir.effects import is_lr
from ipu_lang.records import record
from ipu_lang.source_tree.directives import find_directives


@record
class Options:
    keep: tuple[str, ...] = ()
    """Registers whose final values must stay, besides the memories, the flags and the mask."""
    may_alias: bool = False
    """Whether a pass of a loop may load what an earlier pass stored through another base CR."""

    def with_directives(self, program: Program) -> Options:
        """Add what the `# ipu:` comments of a program's sources ask for.

        Raises `AssemblyError` for a comment that names no register.
        """
        expansion = program.listing.expansion if program.listing else None
        sources = (expansion.source, *expansion.included) if expansion else ()
        kept = [name for s in sources for d in find_directives(s, "keep") for name in d.names]
        for name in kept:
            try:
                Options((name.text,)).observed(program.revision)
            except ValueError as error:
                raise AssemblyError([Diagnostic("config", str(error), name)]) from None
        may_alias = any(any(find_directives(source, "may-alias")) for source in sources)
        keep = dict.fromkeys(name.lower() for name in (*self.keep, *(name.text for name in kept)))
        return Options(tuple(keep), self.may_alias or may_alias)

    def observed(self, revision: Revision) -> Live:
        """List the registers that count at the end. Raises `ValueError` for an unknown one."""
        lrs, registers = set[int](), 0
        for name in (revision.pipeline.mask, *self.keep):
            place = revision.places.get(name.lower())
            if place is None:
                remedy = did_you_mean(name, revision.places) or "name one such as lr3 or r_acc"
                problem = f"revision {revision.name} has no register {quoted(name)} to keep"
                raise ValueError(f"{problem}; {remedy}")
            if is_lr(place):
                lrs.update(part.start for part in place.parts)
            else:
                registers |= revision.register_set(place)
        return Live(frozenset(lrs), registers)
