"""The roles of a program's CRs, and how their new homes are written."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ipu_lang.diagnostics import Edit
from ipu_lang.isa.operands import Operand
from ipu_lang.isa.port_rules import Conversion
from ipu_lang.isa.revision import Instruction
from ipu_lang.porting.allocation import (
    NUMBER,
    Allocation,
    Demands,
    Home,
    Host,
    Role,
    allocate,
    needs_half,
)
from ipu_lang.porting.draft import Argument, Draft, Use
from ipu_lang.porting.template_file import TemplateFile
from ipu_lang.porting.words import in_case_of, sole_name, translated
from ipu_lang.source import Span


class ConflictError(ValueError):
    """Programs that share a word need different texts for it."""


def successor_of(draft: Draft, use: Use) -> Instruction:
    return draft.new[draft.rules.successor(use.instruction)]


def old_name(draft: Draft, operand: Operand) -> str:
    return draft.rules.operand_names.get(operand.name, operand.name)


class Registers:
    def __init__(self, draft: Draft, hosts: Mapping[Path | None, Sequence[Host]]) -> None:
        self.draft = draft
        self.allocations = {path: self._allocate(path, hosts[path]) for path in draft.files_of}
        self._new_aliases: dict[tuple[Path | None, str, str], str] = {}
        self._moved: dict[tuple[TemplateFile, str], str] = {}
        self.edits: list[Edit] = []
        """Those that define aliases, or give one another register."""

    # ---- Roles

    def conversion(self, use: Use, name: str) -> Conversion:
        return self.draft.rules.conversions.get((use.instruction.slot, name), NUMBER)

    def _cr(self, argument: Argument) -> int | None:
        place = self.draft.old.operand_places.get((argument.value or "").lower())
        return place.start if place and place.register.name == "cr" and place.count else None

    def _role(self, use: Use, name: str) -> Role | None:
        """Return an operand's role, unless it is no CR, or a fixed one that serves as it is."""
        cr, conversion = self._cr(use.arguments[name]), self.conversion(use, name)
        if cr is None or (cr in self.draft.new.fixed_crs and not needs_half(conversion)):
            return None
        return Role(cr, conversion)

    def _allocate(self, program: Path | None, hosts: Sequence[Host]) -> Allocation:
        draft = self.draft
        places = (draft.old.operand_places[name] for name in draft.named_registers[program])
        demands = Demands({place.start for place in places if place.register.name == "cr"})
        printed: dict[Span, set[str | None]] = {}
        for use in draft.uses:
            for argument in use.arguments.values():
                printed.setdefault(argument.span, set()).add(argument.value)
        for use in (use for use in draft.uses if use.program == program):
            successor = successor_of(draft, use)
            types = {old_name(draft, operand): operand.type for operand in successor.operands}
            for operand, argument in use.operands():
                role = None if operand.type.is_target else self._role(use, operand.name)
                if role is None or role.cr is None:
                    continue
                demands.roles.setdefault(role, argument.span)
                takes_half = types[operand.name].takes(str(Home(role.cr, "L")))
                is_simple = argument.is_whole and len(printed[argument.span]) == 1
                if role.conversion is NUMBER and not (takes_half and is_simple):
                    demands.whole.add(role.cr)
                if not is_simple:
                    demands.shared.add(role)
            for conversion in self._constants(use, successor):
                demands.roles.setdefault(Role(None, conversion), use.site)
        return allocate(draft.rules, demands, hosts)

    def _constants(self, use: Use, successor: Instruction) -> Iterator[Conversion]:
        fusion = self.draft.rules.fusion
        if fusion and use.instruction.mnemonic == fusion.consumer:
            return  # its activation has the other operands
        for operand in successor.operands:
            supplied = self.draft.rules.supplied.get(operand.name)
            is_new = old_name(self.draft, operand) not in use.arguments
            if is_new and isinstance(supplied, Conversion):
                yield supplied

    # ---- Spelling

    def operand(self, word: str, at: Use, uses: Sequence[tuple[Use, str]]) -> str:
        """Rewrite the word that prints these operands, for the place of `at`.

        Raises `ConflictError`.
        """
        texts: dict[str, str] = {}
        for use, name in uses:
            value, role = use.arguments[name].value, self._role(use, name)
            if value is None:
                return f"{word}.L" if needs_half(self.conversion(use, name)) else word
            new = _written_like(self.allocations[use.program].homes[role], value) if role else value
            if texts.setdefault(value, new) != new:
                raise ConflictError(value)
        (value, new), *others = texts.items()
        if new.startswith(value) and new[len(value) :][:1] in ("", ".") and not others:
            return word + new[len(value) :]
        file = self.draft.file(at.site)
        alias = file.alias_in(word, at.site.start)
        if alias and not others and self._has_one_role(alias, new):
            register, dot, half = new.partition(".")
            definition = file.aliases[alias].span
            self._moved[file, alias] = register
            self.edits.append(Edit(definition, definition.text.replace(value, register)))
            return word + dot + half
        if alias and not others:
            suffix = in_case_of(alias, self.conversion(*uses[0]).name)
            return word.replace(alias, self.alias(f"{alias}_{suffix}", new, at, alias))
        if not all(use.arguments[name].is_whole for use, name in uses):
            raise ConflictError(value)
        return translated(word, texts)

    def _has_one_role(self, alias: str, home: str) -> bool:
        """Check whether each mention of an alias is an operand that moves to one home."""
        words = set()
        for use in self.draft.uses:
            for name, argument in use.arguments.items():
                if sole_name(argument.span.text) == alias:
                    role = self._role(use, name)
                    homes = self.allocations[use.program].homes
                    if not role or str(homes[role]).lower() != home.lower():
                        return False
                    words.add(argument.span)
        codes = (file.code for file in self.draft.files.values())
        return sum(len(re.findall(rf"\b{alias}\b", code)) for code in codes) == len(words) + 1

    def constant(self, conversion: Conversion, uses: Sequence[Use], beside: str) -> str:
        """Write the home of a constant. `beside` is the new word before it."""
        homes = {self.allocations[use.program].homes[Role(None, conversion)] for use in uses}
        if len(homes) > 1:
            raise ConflictError(conversion.name)
        home, at = homes.pop(), uses[0]
        file, (stem, _, _) = self.draft.file(at.site), beside.rpartition(".")
        value = file.value_of(stem, at.site.start) or ""
        alias = file.alias_in(stem, at.site.start)
        if alias and self._moved.get((file, alias), value).lower() == f"cr{home.cr}":
            return f"{stem}.{home.half}"
        return _written_like(home, value if value[:2].lower() == "cr" else "cr")

    def alias(self, name: str, value: str, at: Use, beside: str) -> str:
        """Define an alias after `beside`, and return the name that it got."""
        file = self.draft.file(at.site)
        key = (file.source.path, name, value)
        if key not in self._new_aliases:
            name = file.unused_name(name)
            while name in self._new_aliases.values():
                name += "_"
            self._new_aliases[key] = name
            tag = file.aliases[beside].tag
            opener, closer = "{%" + "-" * tag.strips_before, "-" * tag.strips_after + "%}"
            line = file.source.line_span(tag.span.end_line)
            rest = file.source.text[tag.span.end : line.end]
            end, gap = line.end, "\n" + (file.indent(tag.span) or "")
            if not re.fullmatch(r"\s*(\{#.*#\})?\s*", rest):
                opener, closer = "{%", "%}"  # stripping would pull code into a `#` comment
                if not re.match(r"\s*(#|//)[^{]*$", rest):
                    end, gap = tag.span.end, ""
            self.edits.append(
                Edit(file.source.span(end), f'{gap}{opener} set {name} = "{value}" {closer}')
            )
        return self._new_aliases[key]


def _written_like(home: Home, model: str) -> str:
    return str(home).upper() if model.isupper() else str(home)
