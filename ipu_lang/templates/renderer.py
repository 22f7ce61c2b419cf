"""One rendering of a template, which records the origin of each piece of output.

Output is a `str` subclass that carries its pieces. Jinja passes it through macros and blocks
untouched, and any filter or operator sees an ordinary string, so tracing changes no result.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any, NamedTuple, cast

import jinja2
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.utils import missing

from ipu_lang.source import MAX_SIZE, Source, Span
from ipu_lang.templates.codegen import TracingCodeGenerator
from ipu_lang.templates.errors import LimitError, TemplateError, UndefinedName
from ipu_lang.templates.expansion import Frame, Piece
from ipu_lang.templates.includes import Loader
from ipu_lang.templates.parsing import Template, parse_template
from ipu_lang.templates.sandbox import MAX_DEPTH, Functions, Sandbox
from ipu_lang.templates.simple_tags import Part, SimpleText
from ipu_lang.templates.undefined_values import Use, lenient, why_missing
from ipu_lang.templates.wording import (
    describe_type,
    reworded,
    wrong_arguments,
)

_MAX_PIECES = 500_000
_MAX_BAD_CALLS = 100


class Traced(str):
    __slots__ = ("pieces",)
    pieces: Sequence[Piece]


def traced(text: str, pieces: Sequence[Piece]) -> Traced:
    result = Traced(text)
    result.pieces = pieces
    return result


class Failure(NamedTuple):
    """An exception, with the state of the rendering when it was raised."""

    exception: Exception
    tag: Span
    frame: Frame | None
    latest_unknown: Span | None


class Renderer(Sandbox):
    code_generator_class = TracingCodeGenerator

    def __init__(
        self,
        deadline: float,
        folders: Sequence[Path],
        read: Callable[[Path], Source],
        blanked: Mapping[Source, str],
    ) -> None:
        """`blanked` has the text to render in place of a source whose failing tags are left out."""
        loader = Loader(folders, read, self.build)
        super().__init__(deadline, loader=loader, undefined=lenient(self._used, self._why_missing))
        self._blanked = blanked
        self._depth = self._characters = self._pieces = 0
        self.concat = self._concat  # type: ignore[assignment]
        self.templates: dict[str, Template] = {}
        self.sources: list[Source] = []
        self.loaded_by: dict[Source, Span] = {}
        self.failures: list[Failure] = []
        self.sites: list[Span] = []
        self.runs: list[SimpleText] = []
        self.frame: Frame | None = None
        self.undefined_uses: dict[Span, Use] = {}
        self._latest_unknown: Span | None = None
        self._latest_use: Span | None = None

    def render(self, source: Source, variables: Mapping[str, object]) -> Traced:
        """The output means nothing if there are `failures`."""
        try:
            template = self.build(source)
            # A template can change a list or a dictionary, and its caller must not see that.
            context = template.new_context({name: _copied(v) for name, v in variables.items()})
            return self._concat(cast("Iterable[Traced]", template.root_render_func(context)))
        except Exception as exception:  # whatever Python raises for a template's own mistake
            return self._failed(exception)
        finally:
            self.runs.clear()  # they are large, and Jinja's reference cycles would keep them

    def _failed(self, exception: Exception) -> Traced:
        stack = [*reversed([*walk_tb(exception.__traceback__)]), *walk_stack(sys._getframe())]
        tag = self._running_tag(stack)
        self.failures.append(Failure(exception, tag, self.frame, self._latest_unknown))
        return traced("", [])

    def build(self, source: Source) -> jinja2.Template:
        name = str(len(self.sources))
        if self.frame and source not in self.sources:
            self.loaded_by[source] = self.frame.site
        self.sources.append(source)
        template = parse_template(self, source, self._blanked.get(source), runs=True)
        self.templates[name] = template
        try:
            code = self.compile(template.tree, name, "<template>")
        except jinja2.TemplateSyntaxError as error:
            tag = template.tag_at(error.lineno - 1)
            if missing_function := re.match(r"No (filter|test) named '(.*)'", str(error.message)):
                functions = self.filters if missing_function[1] == "filter" else self.tests
                raise cast("Functions", functions).refusal(missing_function[2], tag) from None
            raise TemplateError(reworded(str(error.message)), tag) from None
        except (RecursionError, SyntaxError):
            raise TemplateError("the template is nested too deeply", source.span(0)) from None
        return self.template_class.from_code(self, code, self.make_globals(None))

    def get_template(self, name: Any, parent: str | None = None, globals: Any = None) -> Any:
        if isinstance(name, jinja2.Undefined):
            name._fail_with_undefined_error()
        if not isinstance(name, str):
            raise TemplateError(f"expected the name of a file, found {describe_type(name)}")
        return super().get_template(name, parent, globals)

    def get_or_select_template(self, names: Any, parent: Any = None, globals: Any = None) -> Any:
        is_list = isinstance(names, Iterable) and not isinstance(names, str | jinja2.Undefined)
        load = self.select_template if is_list or names is None else self.get_template
        return load(names, parent, globals)

    def handle_exception(self, source: str | None = None) -> Any:
        raise  # Jinja would rewrite the traceback, taking offsets for line numbers.

    def _running_tag(self, stack: Iterable[tuple[FrameType, int]]) -> Span:
        """The tag that the first template in a stack of Python frames has reached."""
        for frame, line in stack:
            if compiled := frame.f_globals.get("__jinja_template__"):
                offset = compiled.get_corresponding_lineno(line) - 1
                return self.templates[compiled.name].tag_at(offset)
        return self.sources[0].span(0)

    # ---- Output

    def run(self, index: int, *values: Any) -> Traced:
        texts: list[str] = []
        pieces: list[Piece] = []
        for part in self.runs[index].parts:
            is_literal = part.argument < 0
            text = part.text if is_literal else values[part.argument]
            if part.member or type(text) is not str:
                text, more = self._print_part(part, text)
                pieces += more
                if len(pieces) > _MAX_PIECES:
                    raise _too_much_output(part.span)
            elif text:
                pieces.append(Piece(len(text), part.span, self.frame, is_literal))
            texts.append(text)
        self._count(sum(map(len, texts)), pieces)
        return traced("".join(texts), pieces)

    def printed(self, site: int, value: Any) -> Traced:
        if isinstance(value, Traced):
            return value
        text, pieces = self._print(self.sites[site], value)
        self._count(len(text), pieces)
        return traced(text, pieces)

    def _print_part(self, part: Part, value: Any) -> tuple[str, Sequence[Piece]]:
        tag = part.span
        if value is missing:
            value = self._unknown(part.name)
        try:
            return self._print(tag, self.getattr(value, part.member) if part.member else value)
        except TemplateError as error:
            error.span = error.span or tag
            raise
        except (ValueError, jinja2.UndefinedError) as error:
            raise TemplateError(reworded(str(error)), tag) from None

    def _print(self, tag: Span, value: Any) -> tuple[str, Sequence[Piece]]:
        if isinstance(value, Traced):
            return value, value.pieces
        if isinstance(value, self.undefined):
            text, name = "", self._used(value, tag)
        else:
            text, name = str(self.bounded(value)), self._undefined_in(tag)
        self._latest_use = None
        piece = Piece(len(text), tag, self.frame, False, name)
        return self.made(text), [piece] if text or name else []

    def _count(self, characters: int, pieces: Sequence[Piece]) -> None:
        self._characters += characters
        self._pieces += len(pieces)
        if self._characters > MAX_SIZE or self._pieces > _MAX_PIECES:
            raise _too_much_output(pieces[-1].span)

    def _concat(self, outputs: Iterable[Traced]) -> Traced:
        texts: list[str] = []
        pieces: list[Piece] = []
        size = 0
        for output in outputs:
            size += len(output)
            if size > MAX_SIZE or len(pieces) > _MAX_PIECES:
                raise _too_much_output(pieces[-1].span if pieces else None)
            texts.append(output)
            pieces += output.pieces
        return traced(self.made("".join(texts)), pieces)

    # ---- Frames

    def call(self, context: Context, callee: Any, site: int, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(callee, Macro | LoopContext):
            return self.call_method(context, callee, *args, **kwargs)
        name = "loop" if isinstance(callee, LoopContext) else callee.name or "caller"
        if isinstance(callee, Macro) and (problem := wrong_arguments(callee, len(args), kwargs)):
            raise TemplateError(problem, self.sites[site])
        caller, depth = self.frame, self._depth
        self._enter(Frame("macro", name, self.sites[site], caller))
        try:
            result = super().call(context, callee, *args, **kwargs)
        except (LimitError, RecursionError, MemoryError):
            raise
        except Exception as exception:
            if len(self.failures) >= _MAX_BAD_CALLS:
                raise
            result = self._failed(exception)  # go on, to find the other calls that fail
        self.frame, self._depth = caller, depth
        return result

    def bind(self, arguments: Mapping[str, object]) -> None:
        if self.frame:
            self.frame.variables = arguments

    def enter_loop(self, site: int, variables: Mapping[str, object]) -> None:
        self._enter(Frame("loop", "for", self.sites[site], self.frame, variables))

    def enter_file(self, site: int) -> None:
        self._enter(Frame("include", "include", self.sites[site], self.frame))

    def _enter(self, frame: Frame) -> None:
        self.tick()
        self._depth += frame.kind != "loop"
        if self._depth > MAX_DEPTH:
            problem = f"macro calls and includes go deeper than the limit of {MAX_DEPTH}"
            raise LimitError(problem, frame.site)
        self.frame = frame

    def leave(self) -> None:
        assert self.frame
        self._depth -= self.frame.kind != "loop"
        self.frame = self.frame.parent

    # ---- Undefined names

    def unknown(self, site: int) -> jinja2.Undefined:
        return self._unknown(self.sites[site])

    def _unknown(self, name: Span) -> jinja2.Undefined:
        self._latest_unknown = name
        value = self.undefined(name=name.text, exc=lambda _: UndefinedName(name))  # type: ignore[arg-type]
        vars(value)["_span"] = name
        return value

    def _used(self, value: Any, tag: Span | None = None, *, tested: bool = False) -> str:
        """Record that an undefined value was used as if it were defined, and give its name."""
        name, span = value._undefined_name, vars(value).get("_span")
        is_name = span is not None
        if span is None:  # a member, an element or a macro's parameter
            if isinstance(name, jinja2.Undefined):
                return self._used(name, tag)
            span = tag or self._running_tag(walk_stack(sys._getframe()))
            name = name if isinstance(name, str) else span.text[2:-2].strip("-+ ")
        # Jinja has a hint for what it leaves undefined itself, such as `caller` or a parameter.
        is_optional = value._undefined_hint is not None or isinstance(value._undefined_obj, dict)
        only_tested, use = tested and is_optional, self.undefined_uses.get(span)
        if use is None or (use.only_tested and not only_tested):
            reason = "" if is_name else self._why_missing(value)
            use = self.undefined_uses[span] = Use(name, {}, reason, only_tested)
        if only_tested == use.only_tested and len(use.frames) < _MAX_BAD_CALLS:
            use.frames.setdefault(self.frame.calls if self.frame else (), self.frame)
        if not only_tested:
            self._latest_use = span
        return use.name

    def _why_missing(self, value: Any) -> str:
        self.bounded(value._undefined_name)
        return why_missing(value, self.sources)

    def _undefined_in(self, tag: Span) -> str:
        """An undefined name that has just had a part in a tag's value."""
        use = self._latest_use
        inside = use and use.source is tag.source and tag.start <= use.start < tag.end
        return self.undefined_uses[use].name if use and inside else ""


def _too_much_output(span: Span | None) -> LimitError:
    return LimitError("the expansion is larger than the limit of 8 MB, or 500,000 pieces", span)


def _copied(value: object) -> object:
    if type(value) is list:
        return [_copied(item) for item in value]
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return value
