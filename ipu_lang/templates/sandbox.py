"""The template sandbox, and its resource limits.

The limits work in process, with no signal or child, so they hold in threads and on Windows.
"""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, MappingView, Sized
from functools import wraps
from typing import Any

from jinja2 import Undefined
from jinja2.environment import TemplateModule
from jinja2.filters import FILTERS
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import MAX_RANGE, SandboxedEnvironment
from jinja2.utils import Cycler, Namespace

from ipu_lang.diagnostics import did_you_mean, quoted
from ipu_lang.source import MAX_SIZE, Span
from ipu_lang.templates.errors import LimitError, TemplateError
from ipu_lang.templates.objects import TemplateObject

MAX_SECONDS = 5
MAX_DEPTH = 64
_MAX_INTEGER_BITS = 1 << 14  # division is quadratic, and cannot be interrupted
_MAX_ALLOCATED = 40 * MAX_SIZE
_OBJECT_SIZE = 64  # bytes, roughly, of a short string and the pointer to it


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CHEAP_FILTERS = _words("count d default first last length")
_ITEM_FILTERS = _words("""
    batch dictsort groupby items join list map max min reject rejectattr select selectattr slice
    sort sum title unique wordcount
""")
_SLOW_FILTERS = _words("pprint tojson wordwrap")
_OTHER_FILTERS = _words("""
    abs attr capitalize center e escape filesizeformat float format indent int lower replace
    reverse round safe string trim truncate upper
""")
_FILTERS = _CHEAP_FILTERS | _ITEM_FILTERS | _SLOW_FILTERS | _OTHER_FILTERS
_METHODS: Mapping[type, frozenset[str]] = {
    str: _words("""
        capitalize casefold center count endswith expandtabs find format index isalnum isalpha
        isascii isdecimal isdigit isidentifier islower isnumeric isspace istitle isupper join ljust
        lower lstrip partition removeprefix removesuffix replace rfind rindex rjust rpartition
        rsplit rstrip split splitlines startswith strip swapcase title upper zfill
    """),
    list: _words("append clear copy count extend index insert pop remove reverse sort"),
    tuple: _words("count index"),
    dict: _words("clear copy get items keys pop popitem setdefault update values"),
    int: _words("bit_count bit_length to_bytes"),
    float: _words("as_integer_ratio hex is_integer"),
    bytes: _words("hex"),
    range: _words("count index"),
    Cycler: _words("next reset"),
}
_DATA = (int, float, str, tuple, list, dict, type(None))
_SEQUENCES = (str, bytes, list, tuple)
_OPEN_OBJECTS = (LoopContext, Namespace, TemplateModule)
_CONTAINERS = (list, tuple, dict, set, frozenset, MappingView, Namespace)
_FORMAT_FIELD = re.compile(r"%[^%a-zA-Z]*|\{[^}]*")


class Functions(dict[str, Any]):
    """The filters or the tests. In an `if`, Jinja lets an unknown one pass until it is called."""

    def __init__(self, kind: str, functions: Mapping[str, Any]) -> None:
        super().__init__(functions)
        self.kind = kind

    def __missing__(self, name: str) -> Callable[..., None]:
        def refuse(*args: object, **kwargs: object) -> None:
            raise self.refusal(name)

        return refuse

    def refusal(self, name: str, tag: Span | None = None) -> TemplateError:
        if self.kind == "filter" and name in FILTERS:
            return TemplateError(f"a template may not use the filter `{name}`", tag)
        remedy = 'write `"%#x" | format(n)`' if name == "hex" else did_you_mean(name, self)
        return TemplateError(f"there is no {self.kind} {quoted(name)}", tag, remedy)


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self, deadline: float, **options: Any) -> None:
        # Folding constants would run filters and operators at compile time, past every check.
        super().__init__(optimized=False, **options)
        self._deadline, self._allocated = deadline, 0
        self._next_check = 0.0
        del self.globals["lipsum"]
        self.globals["range"] = _range
        filters: dict[str, Any] = self.filters
        tests: dict[str, Any] = self.tests
        self.filters = Functions("filter", {n: self._limited(n, filters[n]) for n in _FILTERS})
        self.tests = Functions("test", {n: self._limited(n, test) for n, test in tests.items()})

    # ---- Time and space

    def tick(self) -> None:
        """Stop once the thread's CPU time is past the deadline."""
        # The wall clock is much cheaper to read, and CPU time cannot run ahead of it.
        now = time.monotonic()
        if now < self._next_check:
            return
        remaining = self._deadline - time.thread_time()
        if remaining < 0:
            limit = f"{MAX_SECONDS} s of CPU time"
            raise LimitError(f"rendering takes longer than the limit of {limit}")
        self._next_check = now + remaining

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
        if isinstance(value, (*_SEQUENCES, dict, set)):
            _require_size(len(value))
            self._allocate(sys.getsizeof(value))
        return value

    def _allocate(self, size: int) -> None:
        self._allocated += size
        if self._allocated > _MAX_ALLOCATED:
            raise LimitError("this template keeps making values near the limit of 8 MB")

    def _size(self, value: Any, known: dict[int, int]) -> int:
        """Roughly the length of a value in print. Parts that it shares count each time."""
        if isinstance(value, str | bytes | range):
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
            case "center" | "ljust" | "rjust" | "zfill" | "to_bytes":
                _require_size(max(numbers, default=0))
            case "batch" | "slice":
                _require_size(max(numbers, default=0) * 8)
            case "expandtabs":
                _require_size(text.count("\t") * max(numbers, default=8))
            case "strip" | "lstrip" | "rstrip" | "trim" | "rfind" | "rindex" | "rpartition":
                _require_size(sizes[0] * max(sizes[1:], default=0) // 64)  # these are quadratic
            case "split" | "rsplit" | "splitlines":
                _require_size(sizes[0] * max(sizes[1:], default=0) // 64)
                self._allocate(len(text) * _OBJECT_SIZE // 2)
            case _ if name in _SLOW_FILTERS:
                _require_size(sizes[0] * max([_OBJECT_SIZE, *numbers, *sizes[1:]]))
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
            if name in _ITEM_FILTERS and isinstance(values[0], str | bytes):
                _require_size(len(values[0]) * 8)  # each character becomes an item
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
                if isinstance(items, _SEQUENCES) and isinstance(times, int):
                    _require_size(len(items) * times)
        return self.made(super().call_binop(context, operator, left, right))

    def call_method(self, context: Context, callee: Any, *args: Any, **kwargs: Any) -> Any:
        values = [self._drained(value) for value in args]
        method = getattr(callee, "__wrapped__", callee)  # the sandbox wraps `str.format`
        owner, name = getattr(method, "__self__", None), getattr(method, "__name__", "")
        adds_to_owner = name in ("append", "extend", "insert", "setdefault", "update")
        self._check_growth(name, None if adds_to_owner else owner, [*values, *kwargs.values()])
        result = super().call(context, callee, *values, **kwargs)
        if name == "extend" and isinstance(owner, list):
            _require_size(len(owner))
            self._allocate(self._size(values[0], {}) * 8)
        return self.made(result)

    # ---- Attributes

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        is_field = isinstance(value, _DATA) and not isinstance(obj, str | type)
        if is_field or isinstance(obj, _OPEN_OBJECTS):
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


def _range(*bounds: int) -> range:
    numbers = range(*bounds)
    if numbers[MAX_RANGE:]:
        raise TemplateError(f"this range is longer than the limit of {MAX_RANGE:,} numbers")
    return numbers


def _leaves(values: list[Any]) -> Iterator[Any]:
    for value in values:
        yield from value if isinstance(value, tuple | list) else (value,)


def _require_size(size: int) -> None:
    if size > MAX_SIZE:
        raise LimitError("this value would be larger than the limit of 8 MB")


def _integer_too_large() -> LimitError:
    return LimitError(f"this number would be larger than the limit of {_MAX_INTEGER_BITS} bits")
