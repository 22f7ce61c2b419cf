"""The optimized program as assembly for a person to read, with the author's names and comments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from ipu_lang.binary.disassembler import disassemble, operation_text
from ipu_lang.binary.program import Program
from ipu_lang.optimizer.ir.blocks import BlockId, Role, Scheduled, SourceOp
from ipu_lang.optimizer.options import Options
from ipu_lang.optimizer.output.comments import Comment, Comments, assignments
from ipu_lang.optimizer.output.layout import OutputBundle
from ipu_lang.optimizer.output.listing import statement_of
from ipu_lang.optimizer.output.naming import Alias, RegisterNames, name_labels
from ipu_lang.records import record
from ipu_lang.source import Source, Span

_INDENT = "    "
_JINJA_OPENERS = ("{{", "{%", "{#")


@record
class Assembly:
    text: str
    origins: dict[int, Span]
    """The author's instruction behind each line of the text, counted from 1."""


def print_assembly(source: Program, bundles: Sequence[OutputBundle], options: Options) -> Assembly:
    """Print the source itself if there are no `bundles`."""
    if not bundles and source.listing is None:
        return Assembly(disassemble(source), {})
    return _Printer(source, bundles or _as_written(source), options).assembly()


def _as_written(source: Program) -> list[OutputBundle]:
    assert source.listing
    bundles = []
    for bundle in source.listing.bundles:
        operations = filter(None, (entry.operation for entry in bundle.entries))
        items = tuple(Scheduled(op, SourceOp(bundle.address, op)) for op in operations)
        bundles.append(OutputBundle(BlockId(bundle.address), items, bundle.word))
    return bundles


class _Printer:
    def __init__(self, source: Program, bundles: Sequence[OutputBundle], options: Options) -> None:
        self.source, self.bundles, self.options = source, bundles, options
        self.listing = source.listing
        self.labels = name_labels(source, bundles)
        names = RegisterNames(self.listing, bundles)
        self.names = [[names.of(b.block, item) for item in b.instructions] for b in bundles]
        self.file = self.listing.expansion.source if self.listing else Source("")
        definitions = assignments(self.file)
        self.alias_lines = {name: span.line for name, span in definitions.items()}
        order = {name: index for index, name in enumerate(definitions)}
        self.used = sorted(
            (alias for alias in names.aliases.values() if alias.name != alias.register),
            key=lambda alias: (bool(alias.remark), order.get(alias.name, -1)),
        )
        # In a pipelined loop, an instruction's comments go with its copy in the kernel.
        stages = (item.stage for bundle in bundles for item in bundle.instructions if item.stage)
        self.kernels = {stage.part for stage in stages if stage.part.role is Role.BODY}
        self.in_kernel = {
            item.source for b in bundles if b.block in self.kernels for item in b.instructions
        }
        code = [span for b in bundles for item in b.instructions for span in self._sites(b, item)]
        code += (definitions[alias.name] for alias in self.used if alias.name in definitions)
        self.comments = Comments(self.file, code)
        self.lines: list[str] = []
        self.origins: dict[int, Span] = {}

    def assembly(self) -> Assembly:
        self._header()
        for is_new, aliases in groupby(self.used, key=lambda alias: bool(alias.remark)):
            self._aliases(list(aliases), is_new=is_new)
        for address in range(len(self.bundles)):
            self._bundle(address)
        return Assembly("\n".join(self.lines) + "\n", self.origins)

    def _header(self) -> None:
        self.lines.append(f"# ipu: isa={self.source.isa}")
        if self.options.keep:
            self.lines.append(f"# ipu: keep={','.join(self.options.keep)}")
        if self.options.may_alias:
            self.lines.append("# ipu: may-alias")
        variables = self.listing.expansion.variables.items() if self.listing else ()
        if given := [f"{n} = {v!r}" for n, v in variables if isinstance(v, int | float | str)]:
            self.lines.append(_comment(f"Only for {', '.join(given)}."))
        if self.comments.header:
            self.lines.append("")
            self._own_lines(self.comments.header, "")

    def _aliases(self, aliases: Sequence[Alias], *, is_new: bool) -> None:
        self.lines += ["", "# Added by the optimizer."] if is_new else [""]
        tags = [f'{{% set {alias.name} = "{alias.register}" %}}' for alias in aliases]
        width = max(map(len, tags))
        for alias, tag in zip(aliases, tags, strict=True):
            comments = [] if is_new else self.comments.take([self.alias_lines.get(alias.name, 0)])
            self._code(tag.ljust(width), comments, "", alias.remark)

    def _bundle(self, address: int) -> None:
        bundle = self.bundles[address]
        self.lines.append("")
        if labels := self.labels.get(address):
            name, *others = labels
            self.lines.append(f"{name}:" + (f"  # and {', '.join(others)}" if others else ""))
        texts = [self._text(address, index) for index in range(len(bundle.instructions))]
        kinds = [item.operation.slot.kind for item in bundle.instructions]
        rows = [list(row) for _, row in groupby(range(len(texts)), kinds.__getitem__)]
        if not rows:
            self.lines.append(f"{_INDENT}{self.source.revision.slots[0].filler};;")
        for row in rows:
            items = [bundle.instructions[index] for index in row]
            code = "; ".join(texts[index] for index in row) + (";;" if row is rows[-1] else ";")
            comments = self.comments.take(
                span.line for item in items for span in self._sites(bundle, item)
            )
            self._code(code, comments, _INDENT, _pass_of(items[0]))
            if self.listing and items[0].source:
                origin = self.listing.origin(statement_of(self.listing, items[0].source))
                self.origins[len(self.lines)] = origin.span

    def _text(self, address: int, index: int) -> str:
        operation = self.bundles[address].instructions[index].operation
        targets = {at: names[0] for at, names in self.labels.items()}
        names = self.names[address][index]
        mnemonic, *words = operation_text(self.source.revision, operation, address, targets).split()
        named = (f"{{{{ {names[word]} }}}}" if word in names else word for word in words)
        return " ".join((mnemonic, *named))

    def _sites(self, bundle: OutputBundle, item: Scheduled) -> Iterator[Span]:
        """Yield the places in the main file that an instruction comes from, outermost first."""
        is_copy = bundle.block not in self.kernels
        if self.listing and item.source and not (is_copy and item.source in self.in_kernel):
            origin = self.listing.origin(statement_of(self.listing, item.source))
            spans = [*(frame.site for frame in reversed(origin.frames)), origin.span]
            yield from (span for span in spans if span.source == self.file)

    def _code(self, code: str, comments: Sequence[Comment], indent: str, remark: str) -> None:
        self._own_lines([comment for comment in comments if not comment.is_trailing], indent)
        trailing = [comment.lines[0].strip() for comment in comments if comment.is_trailing]
        text = "; ".join(filter(None, (remark, *trailing)))
        self.lines.append(
            f"{indent}{code}  {_comment(text)}" if text else f"{indent}{code}".rstrip()
        )

    def _own_lines(self, comments: Sequence[Comment], indent: str) -> None:
        self.lines += (indent + _comment(line) for comment in comments for line in comment.lines)


def _pass_of(item: Scheduled) -> str:
    lag = item.stage.lag if item.stage and item.stage.part.role is Role.BODY else 0
    return f"{lag} pass{'es' * (lag > 1)} behind" if lag else ""


def _comment(text: str) -> str:
    """Jinja reads a `#` comment too, so text that looks like a tag goes into a Jinja comment."""
    if any(opener in text for opener in _JINJA_OPENERS):
        return f"{{# {text.replace('#}', '# }')} #}}"
    return f"# {text}".rstrip()
