"""`Draft`: the files that are being ported, and each use of an instruction in them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from ipu_lang.assembler.listing import ListingBundle, ListingEntry
from ipu_lang.diagnostics import Diagnostic, Severity
from ipu_lang.isa import REVISIONS
from ipu_lang.isa.operands import Operand
from ipu_lang.isa.port_rules import PortRules
from ipu_lang.isa.revision import Instruction, Slot
from ipu_lang.porting.renderings import Rendering, all_renderings
from ipu_lang.porting.template_file import TemplateFile
from ipu_lang.project import Case
from ipu_lang.project.toml_file import Reader
from ipu_lang.records import record
from ipu_lang.source import Source, Span
from ipu_lang.source_tree.statements import Statements
from ipu_lang.source_tree.tree import SourceTree
from ipu_lang.syntax.tree import Word
from ipu_lang.templates.expansion import Frame

CODE = "port"


def note(span: Span, problem: str, remedy: str = "", severity: Severity = "error") -> Diagnostic:
    """Make a note. An error is something that the author has to decide."""
    return Diagnostic(CODE, problem, span, remedy, severity)


@record
class Argument:
    """A mnemonic or an operand."""

    span: Span
    """The word as written, which may hold tags."""
    value: str | None
    """What it prints, if that is known."""
    is_whole: bool = True
    """False if the written word prints other words too."""


@record(eq=False)
class Use:
    """An instruction in one rendering, or as written if nothing renders it."""

    program: Path | None
    instruction: Instruction
    mnemonic: Argument
    arguments: Mapping[str, Argument]
    span: Span | None
    """All of its text, unless that is spread over several macros or branches."""
    in_string: bool = False
    frame: Frame | None = None
    rendering: Rendering | None = None
    address: int = 0
    slot: Slot | None = None

    @property
    def site(self) -> Span:
        """What the uses of one written instruction share."""
        return self.mnemonic.span

    @property
    def bundle(self) -> ListingBundle | None:
        return self.rendering.listing.bundles[self.address] if self.rendering else None

    def operands(self) -> Iterator[tuple[Operand, Argument]]:
        return ((operand, self.arguments[operand.name]) for operand in self.instruction.operands)


class Draft:
    """Programs that share included files, and so must be ported together."""

    def __init__(
        self, rules: PortRules, programs: Mapping[Source, Sequence[Case]], read: Reader
    ) -> None:
        self.rules, self.programs, self.read = rules, programs, read
        self.old, self.new = REVISIONS[rules.old], REVISIONS[rules.new]
        self.files = {source.path: TemplateFile(source) for source in programs}
        self.renderings = [
            rendering
            for source, cases in programs.items()
            for rendering in all_renderings(source, cases, rules.old, read)
        ]
        self.files_of = {source.path: {source.path: None} for source in programs}
        """The paths that each program is made of, in order."""
        for rendering in self.renderings:
            for path in (included.path for included in rendering.analysis.expansion.included):
                assert path
                self.files_of[rendering.path][path] = None
                if path not in self.files:
                    self.files[path] = TemplateFile(read(path))

    def file(self, span: Span) -> TemplateFile:
        return self.files[span.source.path]

    def written(self, span: Span) -> Span:
        """Move a span from a source with forced conditions to the real one."""
        return self.file(span).source.span(span.start, span.end)

    def word(self, rendering: Rendering, offset: int) -> Span:
        """Find the written word that prints a character of a rendering."""
        span = rendering.listing.expansion.origin(offset, offset + 1).span
        return self.file(span).word_at(span.start)

    @cached_property
    def uses(self) -> list[Use]:
        rendered = [
            self._rendered(rendering, bundle, entry)
            for rendering in self.renderings
            for bundle in rendering.listing.bundles
            for entry in bundle.entries
            if entry.operation
        ]
        seen = {use.site for use in rendered}
        return rendered + [use for use in self._static if use.site not in seen]

    @cached_property
    def sites(self) -> dict[Span, list[Use]]:
        return by_site(self.uses)

    def beside(self, use: Use) -> list[Use]:
        """List the uses in the bundle of one, in written order."""
        return self._bundles[self._bundle_key(use)]

    def at(self, rendering: Rendering, address: int) -> list[Use]:
        return self._bundles.get((rendering, address), [])

    @cached_property
    def named_registers(self) -> dict[Path | None, set[str]]:
        """The registers that each program names anywhere, even in an alias that it never uses."""
        pattern = re.compile(r"\b[a-z]+\d+\b")
        found = {
            program: {name for p in paths for name in pattern.findall(self.files[p].code.lower())}
            for program, paths in self.files_of.items()
        }
        for use in self.uses:
            found[use.program] |= {(a.value or "").lower() for a in use.arguments.values()}
        places = self.old.operand_places
        return {
            program: {part.name for name in names if name in places for part in places[name].parts}
            for program, names in found.items()
        }

    @cached_property
    def _bundles(self) -> dict[object, list[Use]]:
        found = defaultdict(list)
        for use in self.uses:
            found[self._bundle_key(use)].append(use)
        return dict(found)

    def _bundle_key(self, use: Use) -> object:
        if use.rendering:
            return use.rendering, use.address
        file, start = self.file(use.site), use.site.start
        return file, file.code.rfind(";;", 0, start), file.tree.macro_at(start)

    # ---- Rendered uses

    def _rendered(self, rendering: Rendering, bundle: ListingBundle, entry: ListingEntry) -> Use:
        assert entry.instruction
        words = (entry.statement.mnemonic, *entry.statement.operands)
        spans = [self.word(rendering, word.end - 1) for word in words]
        origins = [rendering.listing.origin(Word("", w.end - 1, w.end)) for w in words]
        string = self._strings.get(_key(word.text for word in words))
        if string and len(words) > 1 and len(set(spans)) == 1:
            parts, extent = [string.mnemonic, *string.arguments.values()], string.span
        else:
            string = None
            parts = [
                Argument(span, word.text, spans.count(span) == 1)
                for span, word in zip(spans, words, strict=True)
            ]
            is_together = all(origin.frame is origins[0].frame for origin in origins)
            extent = self._extent(spans[0], spans[-1]) if is_together else None
        names = (operand.name for operand in entry.instruction.operands)
        return Use(
            rendering.path,
            entry.instruction,
            parts[0],
            dict(zip(names, parts[1:], strict=True)),
            extent,
            in_string=string is not None,
            frame=origins[0].frame,
            rendering=rendering,
            address=bundle.address,
            slot=entry.slot,
        )

    def _extent(self, first: Span, last: Span) -> Span | None:
        file, end = self.file(first), last.end
        if last.source != first.source or last.start < first.start:
            return None
        own = file.tree.block_at(first.start)
        while (block := file.tree.block_at(end)) and block is not own:
            end = block.span.end
            if not block.closing:
                return None
        is_closed = file.branch_at(end) is file.branch_at(first.start)
        return first.source.span(first.start, end) if is_closed else None

    # ---- Uses as written

    @cached_property
    def _static(self) -> list[Use]:
        found: list[Use] = []
        for path, file in self.files.items():
            program = next(program for program, paths in self.files_of.items() if path in paths)
            found += self._parsed(program, file, file.tree, None)
            for string in file.strings:
                if " " in string.text:
                    found += self._parsed(program, file, SourceTree(Source(string.text)), string)
        return found

    @cached_property
    def _strings(self) -> dict[str, Use]:
        """The instructions that are written in strings, by their text."""
        return {_key(u.span.text.split()): u for u in self._static if u.in_string and u.span}

    def _parsed(
        self, program: Path | None, file: TemplateFile, tree: SourceTree, string: Span | None
    ) -> Iterator[Use]:
        shift = string.start if string else 0
        for statement in Statements(tree, self.old):
            instruction, words = statement.instruction, (statement.mnemonic, *statement.operands)
            if instruction and len(instruction.operands) == len(statement.operands):
                spans = [file.source.span(shift + word.start, shift + word.end) for word in words]
                mnemonic, *rest = (Argument(s, file.value_of(s.text, s.start)) for s in spans)
                arguments = {o.name: a for o, a in zip(instruction.operands, rest, strict=True)}
                extent = file.source.span(spans[0].start, spans[-1].end)
                yield Use(program, instruction, mnemonic, arguments, extent, string is not None)


def by_site(uses: Iterable[Use]) -> dict[Span, list[Use]]:
    found = defaultdict(list)
    for use in uses:
        found[use.site].append(use)
    return dict(found)


def _key(words: Iterable[str]) -> str:
    return " ".join(words)
