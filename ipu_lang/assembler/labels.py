"""Label definition and resolution."""

from __future__ import annotations

from bisect import bisect_left

from ipu_lang.assembler.listing import Label
from ipu_lang.diagnostics import MAX_ERRORS, Diagnostic, Related, quoted
from ipu_lang.isa import Revision
from ipu_lang.syntax.source_edits import error_at
from ipu_lang.syntax.tree import Tree, Word
from ipu_lang.templates import Expansion


def is_local(revision: Revision, name: str) -> bool:
    """Whether a label of this name may be defined many times."""
    return revision.dialect.local_labels and name.isascii() and name.isdigit()


def is_local_target(revision: Revision, name: str) -> bool:
    """Whether a target is like `1b` or `1f`."""
    return name.endswith(("b", "f")) and is_local(revision, name[:-1])


class Labels:
    def __init__(self, revision: Revision, expansion: Expansion, tree: Tree) -> None:
        self._revision, self._expansion = revision, expansion
        self._local: dict[str, list[Label]] = {}
        self._assumed: dict[str, Label] = {}
        self.named: dict[str, Label] = {}
        self.all: list[Label] = []
        self.errors: list[Diagnostic] = []
        for address, bundle in enumerate(tree.bundles):
            if bundle.label:
                self.define(bundle.label, address)
        for word in tree.stray_labels:
            self.define(word, bisect_left(tree.bundles, word.start, key=lambda b: b.end))

    def define(self, word: Word, address: int) -> None:
        label = Label(word, address)
        self.all.append(label)
        if is_local(self._revision, word.text):
            self._local.setdefault(word.text.lstrip("0"), []).append(label)
        elif is_local_target(self._revision, word.text):
            problem = f"{quoted(word.text)} is a reference to a local label, not a label name"
            self._error(word, "syntax", problem, f"write `{word.text[:-1]}:`, or another name")
            self.named[word.text] = label
        elif (first := self.named.setdefault(word.text, label)) is not label:
            self._report_duplicate(word, first.word)

    def assume(self, word: Word, address: int) -> None:
        """Let branches reach a word that may be a label without its colon."""
        label = Label(word, address)
        for direction in ("b", "f") if is_local(self._revision, word.text) else ("",):
            self._assumed.setdefault(word.text + direction, label)

    def find(self, name: str, address: int) -> Label | None:
        """The label that a branch in the bundle at `address` means by `name`."""
        return self._defined(name, address) or self._assumed.get(name)

    def _defined(self, name: str, address: int) -> Label | None:
        if name in self.named or not is_local_target(self._revision, name):
            return self.named.get(name)
        labels = self._local.get(name[:-1].lstrip("0"), [])
        if name.endswith("f"):
            return next((label for label in labels if label.address > address), None)
        return next((label for label in reversed(labels) if label.address <= address), None)

    def why_not_found(self, name: str) -> str:
        """A remedy for a target that is no misspelling, or nothing."""
        if is_local(self._revision, name):
            return f"write `{name}b` to go back to it, or `{name}f` to go forward"
        if is_local_target(self._revision, name):
            where = "after" if name.endswith("f") else "at or before"
            return f"there is no `{name[:-1]}:` {where} this bundle"
        if name.lower() in self._revision.places:
            return "this is a register, and a target is a label or `+N`"
        if name.lstrip("-").isdigit():
            return "a target is a label or `+N`, so put a label on the bundle that you mean"
        return ""

    def _report_duplicate(self, word: Word, first: Word) -> None:
        if len(self.errors) >= MAX_ERRORS:
            return
        here, there = (self._expansion.origin(w.start, w.end) for w in (word, first))
        remedy = "rename one of them"
        if here.span == there.span:
            example = quoted(f"{word.text}_{{{{ i }}}}")
            remedy = f"each expansion defines it again, so give each its own name, as in {example}"
            if self._revision.dialect.local_labels:
                remedy += ", or use a local label such as `1:`"
        earlier = Related(there.span, "first defined here")
        related = there.related if here.span == there.span else (earlier,)
        problem = f"label {quoted(word.text)} is already defined"
        self._error(word, "duplicate-label", problem, remedy, *related)

    def _error(self, word: Word, code: str, problem: str, remedy: str, *more: Related) -> None:
        if len(self.errors) < MAX_ERRORS:
            self.errors.append(error_at(self._expansion, word, code, problem, remedy).also(*more))
