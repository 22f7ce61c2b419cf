"""Quick fixes for single instructions that still have the form of an earlier revision.

They are guesses, as the host must change its CRs to match.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise

from ipu_lang.diagnostics import Diagnostic, Edit, Fix
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.isa.port_rules import PortRules, rules_between
from ipu_lang.isa.revision import Instruction
from ipu_lang.porting.template_file import TemplateFile
from ipu_lang.porting.timing import changed_reads
from ipu_lang.porting.words import in_case_of, is_literal
from ipu_lang.source import Span
from ipu_lang.source_tree.statements import SourceStatement, Statements

_CODES = ("unknown-mnemonic", "operand-count", "bad-operand")
_MERGEABLE = ((";", ";"), (";", ";;"), (";;", ";;"))


def instruction_fixes(error: Diagnostic, revision: Revision) -> list[Fix]:
    if error.code not in _CODES:
        return []
    file = TemplateFile(error.span.source)
    every = filter(None, (rules_between(old, revision.name) for old in REVISIONS))
    return [fix for rules in every for fix in _fixes(rules, file, error.span)]


def _fixes(rules: PortRules, file: TemplateFile, span: Span) -> Iterator[Fix]:
    statements = list(Statements(file.tree, REVISIONS[rules.old]))
    at = next((s for s in statements if s.mnemonic.start <= span.start < s.end), None)
    if at is None or not _has_old_form(at):
        return
    assert at.instruction
    if at.instruction.mnemonic not in rules.fused:
        yield from _rewritten(rules, at, _words(at), ())
    for first, second in pairwise(filter(_has_old_form, statements)):
        mnemonics = tuple(s.instruction and s.instruction.mnemonic for s in (first, second))
        is_pair = at in (first, second) and mnemonics == rules.fused
        if is_pair and (edits := _merge(file, first, second)):
            yield from _rewritten(rules, first, _words(first) | _words(second), edits)


def _merge(file: TemplateFile, first: SourceStatement, second: SourceStatement) -> tuple[Edit, ...]:
    """Remove a statement that directly follows another, in its bundle or alone in the next."""
    source = file.source
    own = source.span(second.mnemonic.start, second.end)
    separator, ending = file.after(source.span(first.end)), file.after(own)
    if file.before(own) != separator or (separator.text, ending.text) not in _MERGEABLE:
        return ()
    if source.text[first.end : own.start].strip() == separator.text:
        return (Edit(source.span(first.end, own.end), ""),)
    return Edit(separator, ending.text), Edit(own, ""), Edit(ending, "")  # the comments stay


def _has_old_form(statement: SourceStatement) -> bool:
    instruction = statement.instruction
    if instruction is None or len(statement.operands) != len(instruction.operands):
        return False
    pairs = statement.typed_operands()
    return all(o.type.takes(word.text) or word.text.endswith("}}") for word, o in pairs)


def _words(statement: SourceStatement) -> dict[str, str]:
    return {operand.name: word.text for word, operand in statement.typed_operands()}


def _rewritten(
    rules: PortRules, statement: SourceStatement, words: Mapping[str, str], more: tuple[Edit, ...]
) -> Iterator[Fix]:
    old, new = REVISIONS[rules.old], REVISIONS[rules.new]
    assert statement.instruction
    for instruction in _successors(rules, statement.instruction, words):
        operands = list(_operands(rules, instruction, words))
        if operands == list(words.values()):
            continue  # the assembler offers a plain rename
        text = " ".join([in_case_of(statement.mnemonic.text, instruction.mnemonic), *operands])
        title = f"Port to `{text}`"
        if changed := changed_reads(old, statement.instruction, new, instruction):
            reads = (f"{'new' if was == 'old' else 'old'} {name}" for name, was in changed.items())
            title += f", which reads the {' and '.join(reads)}"
        whole = statement.mnemonic.source.span(statement.mnemonic.start, statement.end)
        yield Fix(title, (Edit(whole, text), *more), guess=True)


def _successors(rules: PortRules, old: Instruction, words: Mapping[str, str]) -> list[Instruction]:
    new, functions = REVISIONS[rules.new], rules.functions
    usual = new[rules.successor(old)]
    if functions is None or functions.operand not in words:
        return [usual]
    name = words[functions.operand].lower()
    kind = next(operand.type for operand in usual.operands if operand.name == functions.operand)
    if is_literal(name) and not kind.takes(name):
        return [new[functions.exact]]
    may_differ = name in functions.differences or not is_literal(name)
    return [usual, new[functions.exact]] if may_differ else [usual]


def _operands(rules: PortRules, new: Instruction, words: Mapping[str, str]) -> Iterator[str]:
    """Put a DS in the low half of its CR, and the constants in the last CR."""
    last = REVISIONS[rules.new].places["cr"].parts[-1].name
    for operand in new.operands:
        word = words.get(rules.operand_names.get(operand.name, operand.name))
        if word is not None:
            needs_half = operand.type.takes(f"{last}.L") and not operand.type.takes(last)
            yield f"{word}.L" if needs_half and not operand.type.is_target else word
        elif isinstance(supplied := rules.supplied[operand.name], str):
            yield supplied
        else:
            yield f"{last}.{'H' if supplied.ignored_in else 'L'}"
