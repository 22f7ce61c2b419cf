"""One rendering of a template, during which every piece of output remembers its origin.

Output is a `str` subclass that carries its pieces. Jinja passes it through macros and blocks
untouched, and any filter or operator sees an ordinary string, so tracing changes no result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, cast

import jinja2
from jinja2.runtime import Context, LoopContext, Macro

from ipu_lang.diagnostics import quoted
from ipu_lang.source import MAX_SIZE, Source, Span
from ipu_lang.templates.compiler import TracingCodeGenerator
from ipu_lang.templates.expansion import Frame, Piece
from ipu_lang.templates.parsing import Template, TemplateError, parse_template
from ipu_lang.templates.sandbox import MAX_DEPTH, LimitError, Sandbox

_MAX_PIECES = 1_000_000


class Traced(str):
    __slots__ = ("pieces",)
    pieces: Sequence[Piece]


def traced(text: str, pieces: Sequence[Piece]) -> Traced:
    result = Traced(text)
    result.pieces = pieces
    return result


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
        super().__init__(deadline, loader=_Loader(folders, read), undefined=self._undefined_type())
        self._blanked = blanked
        self._depth = self._characters = self._pieces = 0
        self.concat = self._concat  # type: ignore[assignment]
        self.templates: dict[str, Template] = {}
        self.sources: list[Source] = []
        self.sites: list[Span] = []
        self.frame: Frame | None = None
        self.undefined_uses: dict[Span, tuple[str, Frame | None]] = {}

    def render(self, source: Source, variables: Mapping[str, object]) -> Traced:
        template = self.build(source)
        # A template can change a list or a dictionary, and its caller must not see that.
        context = template.new_context({name: _copied(v) for name, v in variables.items()})
        return self._concat(cast("Iterable[Traced]", template.root_render_func(context)))

    def build(self, source: Source) -> jinja2.Template:
        name = str(len(self.sources))
        self.sources.append(source)
        self.templates[name] = template = parse_template(self, source, self._blanked.get(source))
        try:
            code = self.compile(template.tree, name, "<template>")
        except jinja2.TemplateSyntaxError as error:
            problem = str(error.message).rstrip(".")
            raise TemplateError(problem.lower(), template.tag_at(error.lineno - 1)) from None
        except (RecursionError, SyntaxError):
            raise TemplateError("the template is nested too deeply", source.span(0)) from None
        return self.template_class.from_code(self, code, self.make_globals(None))

    def handle_exception(self, source: str | None = None) -> Any:
        raise  # Jinja would rewrite the traceback, taking offsets for line numbers.

    # ---- Output

    def literal(self, site: int, text: str) -> Traced:
        return self._emit(text, Piece(len(text), self.sites[site], self.frame, literal=True))

    def printed(self, site: int, value: Any) -> Traced:
        if isinstance(value, Traced):
            return value
        tag, name = self.sites[site], ""
        if isinstance(value, self.undefined):
            name = self._used(value, tag)
            value = ""
        text = value if isinstance(value, str) else str(self.bounded(value))
        return self._emit(text, Piece(len(text), tag, self.frame, False, name))

    def _emit(self, text: str, piece: Piece) -> Traced:
        self._characters += len(text)
        self._pieces += 1
        if self._characters > MAX_SIZE or self._pieces > _MAX_PIECES:
            raise _too_much_output(piece.span)
        return traced(text, (piece,) if text or piece.undefined else ())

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
        self._enter(Frame("macro", name, self.sites[site], self.frame))
        result = super().call(context, callee, *args, **kwargs)
        self.leave()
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
        span = self.sites[site]
        value = self.undefined(name=span.text, exc=lambda _: UndefinedName(span))  # type: ignore[arg-type]
        value.span = span  # type: ignore[attr-defined]
        return value

    def _used(self, value: Any, tag: Span | None = None) -> str:
        """Record that an undefined value was used as if it were defined, and give its name."""
        name = str(value._undefined_name)
        span = vars(value).get("span", tag)
        if span:
            self.undefined_uses.setdefault(span, (name, self.frame))
        return name

    def _undefined_type(self) -> type[jinja2.Undefined]:
        used = self._used

        class Lenient(jinja2.Undefined):
            """Behaves as Jinja's default, and reports each use that `StrictUndefined` refuses."""

            __hash__ = jinja2.Undefined.__hash__

            def __str__(self) -> str:
                return used(self)[:0]

            def __len__(self) -> int:
                return len(str(self))

            def __bool__(self) -> bool:
                return bool(str(self))

            def __iter__(self) -> Iterator[Any]:
                return iter(str(self))

            def __eq__(self, other: object) -> bool:
                used(self)
                return super().__eq__(other)

        return Lenient


class UndefinedName(TemplateError):
    def __init__(self, span: Span) -> None:
        super().__init__(f"{quoted(span.text)} is undefined", span)


class _Loader(jinja2.BaseLoader):
    def __init__(self, folders: Sequence[Path], read: Callable[[Path], Source]) -> None:
        self.folders, self.read = folders, read

    def load(
        self,
        environment: jinja2.Environment,
        name: str,
        globals: MutableMapping[str, Any] | None = None,
    ) -> jinja2.Template:
        assert isinstance(environment, Renderer)
        return environment.build(self._find(str(name)))

    def _find(self, name: str) -> Source:
        windows = PureWindowsPath(name)
        if windows.anchor or ".." in windows.parts:
            remedy = "name it from the file's folder, or add its folder to `include` in ipu.toml"
            raise TemplateError(f"{quoted(name)} leads outside the search folders", None, remedy)
        for folder in self.folders:
            path = folder / PurePosixPath(name)
            if not path.resolve().is_relative_to(folder.resolve()):
                raise TemplateError(f"{quoted(name)} is a link that leads out of {folder}")
            if path.exists() and not path.is_file():
                continue
            try:
                source = self.read(path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                raise TemplateError(f"cannot read {path}: {error.strerror}") from None
            if len(source.text) > MAX_SIZE:
                raise LimitError(f"{path} is larger than the limit of 8 MB")
            return source
        searched = ", ".join(map(str, self.folders))
        where = f"in {searched}" if searched else "as this source is in no folder"
        raise jinja2.TemplateNotFound(name, f"cannot find {quoted(name)} {where}")


def _too_much_output(span: Span | None) -> LimitError:
    return LimitError("the expansion is larger than the limit of 8 MB, or a million pieces", span)


def _copied(value: object) -> object:
    if type(value) is list:
        return [_copied(item) for item in value]
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return value
