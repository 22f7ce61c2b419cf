"""The diagnostics that an editor shows, including unused code."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ipu_lang.diagnostics import Diagnostic, quoted
from ipu_lang.editor.call_sites import CallSites
from ipu_lang.editor.document import Document
from ipu_lang.editor.workspace import Workspace
from ipu_lang.lints import IGNORABLE
from ipu_lang.lints.ignores import unknown_rules
from ipu_lang.project import load_project
from ipu_lang.project.case_lookup import extension_problems
from ipu_lang.project.kernel import load_kernel
from ipu_lang.project.kernel.problems import kernel_problems
from ipu_lang.project.toml_file import KERNEL_FILE, PROJECT_FILE
from ipu_lang.source import Source
from ipu_lang.source_tree.declarations import assignment_in
from ipu_lang.source_tree.lexical import IDENTIFIER, STRING

FADED = frozenset({"unused-label", "unused-alias"})
"""The codes of the diagnostics that fade their text."""


def problems(document: Document) -> list[Diagnostic]:
    """Errors and warnings. One in a macro or another file is also shown at each call at fault."""
    shown, sites = mistakes_in(document), CallSites(document)
    return [*shown, *(echo for found in shown for echo in sites.echoes(found))]


def mistakes_in(document: Document) -> list[Diagnostic]:
    """All of a program's; an included file has its own part of them."""
    if document.is_included:
        return [found for found in document.diagnostics if found.span.source == document.source]
    if _is_library(document):
        return [found for found in document.diagnostics if found not in document.listing.errors]
    return document.diagnostics


def configuration_problems(source: Source, workspace: Workspace) -> list[Diagnostic]:
    """What is wrong with an `ipu.toml` or a `kernel.toml` by itself."""
    if source.path and source.path.name == PROJECT_FILE:
        project = load_project(source.path, workspace.read)
        extending = extension_problems(project, workspace.read)
        return [*project.diagnostics, *extending, *unknown_rules(project.ignore.items(), IGNORABLE)]
    if source.path and source.path.name == KERNEL_FILE:
        return kernel_problems(load_kernel(source.path.parent, workspace.read), workspace.read)
    return []


def unused(document: Document) -> list[Diagnostic]:
    """Labels and aliases that nothing names, under any variables. A library has none."""
    if document.is_included or _is_library(document) or document.analysis.expansion.errors:
        return []
    return [*_unused_labels(document), *_unused_aliases(document)]


def _is_library(document: Document) -> bool:
    """Whether the file only defines things, so that having no instructions is no mistake."""
    return document.listing.is_empty and any(
        tag.keyword in ("macro", "set") for tag in document.tree.tags
    )


def _unused_labels(document: Document) -> Iterator[Diagnostic]:
    if {*document.listing.labels} <= {*document.listing.references.values()}:
        return
    targets = {mention.key for mention in document.mentions if not mention.declares}
    labels = [m for m in document.mentions if m.declares and m.span.source == document.source]
    used = {label.span for label in labels if label.key in targets}
    code = " ".join(tag.span.text for tag in document.tree.tags if tag.kind != "comment")
    strings = {string[1:-1] for string in re.findall(STRING, code)}
    for span in dict.fromkeys(label.span for label in labels if label.word):
        if span not in used and span.text not in strings:
            problem = f"no branch goes to {quoted(span.text)}"
            yield Diagnostic("unused-label", problem, span, severity="hint")


def _unused_aliases(document: Document) -> Iterator[Diagnostic]:
    # Counting words can only miss one, and unlike resolving names it is quick on every keystroke.
    tags = [tag for tag in document.tree.tags if tag.kind != "comment"]
    statements = [tag for tag in tags if tag.keyword]
    included = document.analysis.expansion.included
    # A name counts once for each different `{{ }}`, which is enough to tell one from several.
    printing = {tag.span.text for tag in tags if not tag.keyword}
    texts = [
        *printing,
        *(tag.span.text for tag in statements),
        *(source.text for source in included),
    ]
    counts = Counter(re.findall(IDENTIFIER, " ".join(texts)))
    for name in (assignment.target for assignment in map(assignment_in, statements) if assignment):
        # A name that starts with `_` takes the result of a call that is made for its effect.
        if counts[name.text] == 1 and not name.text.startswith("_"):
            yield Diagnostic("unused-alias", f"`{name.text}` is never used", name, severity="hint")
