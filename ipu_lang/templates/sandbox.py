"""What a template may do, and how much of it.

The limits work in process, with no signal or child, so they hold in threads and on Windows.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Mapping, MappingView, Sized
from functools import wraps
from typing import Any

from jinja2 import Undefined
from jinja2.environment import TemplateModule
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import Cycler, Namespace

from ipu_lang.project import TemplateObject
from ipu_lang.source import MAX_SIZE
from ipu_lang.templates.parsing import TemplateError

MAX_SECONDS = 5
MAX_DEPTH = 64
_MAX_INTEGER_BITS = 1 << 14  # division is quadratic, and cannot be interrupted
_MAX_ALLOCATED = 64 * MAX_SIZE


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CHEAP_FILTERS = _words("count d default first last length")
_FILTERS = _CHEAP_FILTERS | _words("""
    abs batch capitalize center dictsort float format groupby indent int items join list lower map
    max min reject rejectattr replace reverse round select selectattr slice sort string sum title
    trim unique upper wordcount
""")
_METHODS: Mapping[type, frozenset[str]] = {
    str: _words("""
        capitalize center count endswith find format index isalnum isalpha isdigit islower isupper
        join ljust lower lstrip partition removeprefix removesuffix replace rfind rjust rpartition
        rsplit rstrip split splitlines startswith strip title upper zfill
    """),
    list: _words("append clear copy count extend index insert pop remove reverse sort"),
    tuple: _words("count index grouper list"),
    dict: _words("copy get items keys pop setdefault update values"),
    int: _words("bit_count bit_length"),
    float: _words("is_integer"),
    range: _words("count index start step stop"),
    Macro: _words("arguments caller name"),
    Cycler: _words("current next reset"),
}
_OPEN_OBJECTS = (LoopContext, Namespace, TemplateModule)
_CONTAINERS = (list, tuple, dict, set, frozenset, MappingView, Namespace)
_FORMAT_FIELD = re.compile(r"%[^%a-zA-Z]*|\{[^}]*")


class LimitError(TemplateError):
    """A template went past a limit, so there is no point in rendering the rest of it."""


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self, deadline: float, **options: Any) -> None:
        # Folding constants would run filters and operators at compile time, past every check.
        super().__init__(optimized=False, **options)
        self._deadline, self._allocated = deadline, 0
        del self.globals["lipsum"]
        filters: dict[str, Any] = self.filters
        tests: dict[str, Any] = self.tests
        self.filters = {name: self._limited(name, filters[name]) for name in _FILTERS}
        self.tests = {name: self._limited(name, test) for name, test in tests.items()}

    # ---- Time and space

    def tick(self) -> None:
        if time.monotonic() > self._deadline:
            raise LimitError(f"rendering takes longer than the limit of {MAX_SECONDS} s")

    def bounded(self, value: Any) -> Any:
        """The value, if it is small enough to print, compare or hash."""
        self.tick()
        if isinstance(value, _CONTAINERS):
            _require_size(self._size(value, {}))
        return value

    def made(self, value: Any) -> Any:
        """The value, counted against the memory that one rendering may go through."""
        self.tick()
        if isinstance(value, int) and value.bit_length() > _MAX_INTEGER_BITS:
            raise _integer_too_large()
        if isinstance(value, str | list | tuple | dict):
            _require_size(len(value))
            self._allocated += len(value) * (1 if isinstance(value, str) else 8)
            if self._allocated > _MAX_ALLOCATED:
                raise LimitError("this template keeps making values near the limit of 8 MB")
        return value

    def _size(self, value: Any, known: dict[int, int]) -> int:
        """Roughly the length of a value in print. Parts that it shares count each time."""
        if isinstance(value, str | range):
            return len(value)
        if not isinstance(value, _CONTAINERS):
            return 1 + value.bit_length() // 4 if isinstance(value, int) else 1
        if id(value) not in known:
            known[id(value)] = size = 1
            inner: Any = value._Namespace__attrs if isinstance(value, Namespace) else value
            items = [*inner, *inner.values()] if isinstance(inner, dict) else inner
            for index, item in enumerate(items):
                size += self._size(item, known) + 2
                if size > MAX_SIZE:
                    break
                if index % 4096 == 0:
                    self.tick()
            known[id(value)] = size
        return known[id(value)]

    def _check_growth(self, name: str, subject: Any, arguments: list[Any]) -> None:
        """Refuse a call, before it runs, that could make far more than it is given."""
        sizes = [self._size(value, {}) for value in (subject, *arguments)]
        _require_size(max(sizes))
        numbers = [abs(a) for a in arguments if isinstance(a, int)]
        text = subject if isinstance(subject, str) else ""
        match name:
            case "center" | "ljust" | "rjust" | "zfill" | "batch" | "slice":
                _require_size(max(numbers, default=0))
            case "round":
                if max(numbers, default=0) > _MAX_INTEGER_BITS:
                    raise _integer_too_large()
            case "indent":
                _require_size((str(subject).count("\n") + 1) * max([*numbers, *sizes[1:], 4]))
            case "join" if arguments:
                counts = [len(v) if isinstance(v, Sized) else 1 for v in (subject, arguments[0])]
                _require_size(counts[0] * counts[1])
            case "replace" if len(arguments) > 1:
                _require_size(str(subject).count(str(arguments[0])) * max(sizes[1:]))
            case "format" | "%":
                fields = _FORMAT_FIELD.findall(text)
                widths = [int(n[:12]) for field in fields for n in re.findall(r"\d+", field)]
                if any("*" in field or "{" in field[1:] for field in fields):
                    widths += [abs(n) for n in _leaves(arguments) if isinstance(n, int)]
                _require_size(len(fields) * max([0, *widths, *sizes[1:]]))
            case "sum" if any(isinstance(a, list | tuple) for a in arguments):
                _require_size(sizes[0] * len(subject) // 64)  # adding lists is quadratic

    def _limited(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        if name in _CHEAP_FILTERS:
            return function
        first = 1 if hasattr(function, "jinja_pass_arg") else 0

        @wraps(function)
        def limited(*args: Any, **kwargs: Any) -> Any:
            values = [self._drained(value) for value in args[first:]]
            self._check_growth(name, values[0], [*values[1:], *kwargs.values()])
            return self.made(function(*args[:first], *values, **kwargs))

        return limited

    def _drained(self, value: Any) -> Any:
        """A lazy filter's items as a list, whose size can be checked."""
        is_lazy = isinstance(value, Iterator) and not isinstance(value, LoopContext)
        return [self.made(item) for item in value] if is_lazy else value

    def join(self, *values: Any) -> str:
        """The `~` operator."""
        texts = [str(self.bounded(value)) for value in values]
        _require_size(sum(map(len, texts)))
        return str(self.made("".join(texts)))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            if operator == "**" and (abs(left).bit_length() - 1) * right > _MAX_INTEGER_BITS:
                raise _integer_too_large()
        elif operator == "%":
            self._check_growth("%", left, [right])
        elif operator == "*":
            for items, times in ((left, right), (right, left)):
                if isinstance(items, str | list | tuple) and isinstance(times, int):
                    _require_size(len(items) * times)
        return self.made(super().call_binop(context, operator, left, right))

    def call_method(self, context: Context, callee: Any, *args: Any, **kwargs: Any) -> Any:
        values = [self._drained(value) for value in args]
        method = getattr(callee, "__wrapped__", callee)  # the sandbox wraps `str.format`
        owner, name = getattr(method, "__self__", None), getattr(method, "__name__", "")
        adds_to_owner = name in ("append", "extend", "insert", "setdefault", "update")
        self._check_growth(name, None if adds_to_owner else owner, [*values, *kwargs.values()])
        result = super().call(context, callee, *values, **kwargs)
        if name == "extend":
            self.made(values[0] if len(owner or ()) <= MAX_SIZE else owner)
        return self.made(result)

    # ---- Attributes

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if isinstance(obj, _OPEN_OBJECTS):
            return not attr.startswith("_")
        return any(isinstance(obj, kind) and attr in names for kind, names in _METHODS.items())

    def unsafe_undefined(self, obj: Any, attribute: str) -> Undefined:
        raise TemplateError(f"a template may not use the attribute `{attribute}`")

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, TemplateObject):
            return obj.lookup(attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, TemplateObject) and isinstance(argument, str):
            return obj.lookup(argument)
        return super().getitem(obj, argument)


def _leaves(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from value if isinstance(value, tuple | list) else (value,)


def _require_size(size: int) -> None:
    if size > MAX_SIZE:
        raise LimitError("this value would be larger than the limit of 8 MB")


def _integer_too_large() -> LimitError:
    return LimitError(f"this number would be larger than the limit of {_MAX_INTEGER_BITS} bits")
