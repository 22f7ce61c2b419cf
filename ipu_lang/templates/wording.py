"""The messages of Jinja and Python, reworded in the terms of a template's author."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from jinja2.runtime import LoopContext, Macro
from jinja2.utils import Namespace

from ipu_lang.diagnostics import counted, did_you_mean, quoted
from ipu_lang.source import Source
from ipu_lang.source_tree.declarations import declared_name
from ipu_lang.source_tree.lexer import scan_tags

_TYPES = {
    **dict.fromkeys(("str", "Traced", "Markup"), "text"),
    **dict.fromkeys(("function", "method", "builtin_function_or_method", "type"), "a function"),
    **dict.fromkeys(("dict_keys", "dict_values", "dict_items"), "a view of a dictionary"),
    **dict.fromkeys(("Lenient", "Undefined"), "an undefined value"),
    **{name: f"a {name}" for name in ("float", "list", "tuple", "range", "set")},
    **{name: f"a {name.lower()}" for name in ("Macro", "Namespace", "Cycler", "Joiner")},
    "int": "an integer",
    "bool": "a truth value",
    "bytes": "bytes",
    "dict": "a dictionary",
    "generator": "a filter's result",
    "NoneType": "`none`",
    "LoopContext": "`loop`",
    "TemplateModule": "an imported file",
    "TemplateReference": "`self`",
}
_JARGON = {
    "'end of print statement'": "`}}`",
    "'end of statement block'": "`%}`",
    "token 'name'": "a name",
    "got 'string'": "got a string",
    "got 'integer'": "got a number",
    "got 'float'": "got a number",
    "expected token ": "expected ",
    ", got ": ", found ",
}
# In a pattern, `<a>` and `<b>` match the name of a type, and `<f>` that of a function.
_PLACEHOLDERS = {
    "<a>": r"['\"]?(?P<a>[\w.]+)['\"]?",
    "<b>": r"['\"]?(?P<b>[\w.]+)['\"]?",
    "<f>": r"(?:sync_)?(?:do_|test_|_)?(?P<f>[\w.]+?)(?:\.__\w+__)?(?:\(\))?",
}
_REWRITES = {
    # Types
    r"unsupported operand type\(s\) for (?P<op>\S+?)=?(?: or pow\(\))?: <a> and <b>": (
        "`{op}` cannot combine {a} and {b}"
    ),
    r"can only concatenate <a> \(not <b>\)": "`+` cannot combine {a} and {b}",
    r"can't multiply sequence by non-int of type <a>": "text or a list cannot be multiplied by {a}",
    r"'(?P<op>\S+)' not supported between instances of <a> and <b>": (
        "`{op}` cannot compare {a} and {b}"
    ),
    r"bad operand type for (?:unary )?(?P<op>[^(:]+)(?:\(\))?: <a>": "`{op}` cannot take {a}",
    r"type <a> doesn't define __(?P<op>\w+)__": "`{op}` cannot take {a}",
    r"object of type <a> is not JSON": "`tojson` cannot take {a}",
    r"object of type <a> has no len": "{a} has no length",
    r"<a> object is not callable": "{a} cannot be called",
    r"(?:argument of type )?<a>(?: object)? is not (?:a container or )?(?:iterable|reversible)": (
        "{a} is not a sequence"
    ),
    r"<a> object is not subscriptable": "{a} is not a sequence",
    r"cannot unpack non-iterable <a>": "{a} cannot be split into several variables",
    r"<a> object cannot be interpreted as an integer": "expected an integer, found {a}",
    r"<a> object has no attribute '(?P<name>\w+)'": "{a} has no member `{name}`",
    r".*unhashable type: <a>": "{a} cannot be the key of a dictionary",
    r"'in <string>' requires string as left operand, not <a>": "`in` cannot look for {a} in text",
    r".*after \* must be an iterable, not <a>": "expected a list after `*`, found {a}",
    r".*after \*\* must be a mapping, not <a>": "expected a dictionary after `**`, found {a}",
    r"%(?P<op>\w) format: .* is required, not <a>": "the format `%{op}` cannot take {a}",
    r"unsupported format string passed to <a>\.__format__": "this format cannot take {a}",
    r"unknown format code '(?P<op>.)' for object of type <a>": "the format `{op}` cannot take {a}",
    r"(?:list|tuple|string|range|slice) indices must be": "an index must be an integer",
    r"sequence item \d+: expected str instance, <a> found": "`join` takes text, not {a}",
    # Values
    r".*(?:division|modulo) by zero": "division by zero",
    r"\(34, |.*too large to convert": "this number is too large",
    r"not all arguments converted": "`%` after text formats it, and has more values than fields",
    r"not enough arguments for format|(?:tuple|replacement) index (?:\d+ )?out of range": (
        "the format has more fields than values"
    ),
    r"range\(\) arg 3": "the step of a `range` cannot be zero",
    r"(?:not enough|too many) values to unpack \(expected (?P<n>\d+)": (
        "expected {n} values, one for each variable"
    ),
    r"no \w+ item, sequence was empty": "the sequence is empty",
    r"the inline if-expression": "this `if` is false, and has no `else`",
    # Calls
    r"<f> got an unexpected keyword argument '(?P<name>\w+)'": "`{f}` has no parameter `{name}`",
    r"<f> got multiple values for .*'(?P<name>\w+)'": "`{name}` is given twice",
    r"<f> missing \d+ required \w+ arguments?: '(?P<name>\w+)'": "`{f}` needs `{name}`",
    r"<f> takes no keyword arguments": "`{f}` takes no named arguments",
    r"<f> (?:takes|expected) .*argument": "`{f}` is given the wrong number of arguments",
    r"no caller defined": "`caller` needs the macro to be called in a `{{% call %}}` block",
    r"no (?P<op>filter|test) named '(?P<name>.*?)'": "there is no {op} `{name}`",
    r"at least one item has to|no items for cycling": "there must be a value to cycle through",
    r"missing parameter for attribute name": "this filter needs the name of a member",
    r"invalid syntax for function call": "an argument with no name must come before named ones",
    r"expected call$": "expected a macro call, such as `name()`",
    # Definitions
    r"non-default argument follows": "a parameter with no default must come before those with one",
    r"when defining macros or call blocks": "a parameter called `caller` needs a default",
    r"can't assign to special loop": "`loop` cannot be set inside a loop",
    r"can't assign to ": "expected the name of a variable",
    r"cannot assign attribute on non-namespace": "only a `namespace()` has members that can be set",
    r"names starting with an underline": "a name that starts with `_` cannot be imported",
    r"block names in Jinja": "a name cannot hold `-`",
    r"tag name expected": "expected a keyword, such as `set`, `for` or `if`",
    r"expected name or number": "expected a name after `.`",
    r"tried to select from an empty list": "the list of files is empty",
    r"none of the templates given were found: (?P<name>.*)": "cannot find any of {name}",
}
_LOOP_MEMBERS = [name for name in dir(LoopContext) if not name.startswith("_")]


def reworded(problem: str) -> str:
    """A message of Jinja's or Python's in the style of ours."""
    problem = "".join(c if c.isprintable() else " " for c in problem[:300])
    for pattern, message in _REWRITES.items():
        expanded = re.sub("<[abf]>", lambda found: _PLACEHOLDERS[found[0]], pattern)
        if match := re.match(expanded, problem, re.IGNORECASE):
            parts = match.groupdict("")
            parts |= {key: _type_named(parts[key]) for key in parts.keys() & {"a", "b"}}
            parts["f"] = parts.get("f", "").rpartition(".")[2].lower()
            return message.format_map(parts)
    for jargon, plain in _JARGON.items():
        problem = problem.replace(jargon, plain)
    problem = re.sub(r"(?<!\w)'([^']+)'", lambda match: quoted(match[1]), problem)
    return problem[:1].lower() + problem[1:].rstrip(".")


def describe_exception(exception: Exception) -> str:
    if isinstance(exception, KeyError) and exception.args:
        return f"there is no key {quoted(str(exception.args[0]))}"
    return reworded(str(exception)) or "this tag cannot be evaluated"


def describe_type(value: object) -> str:
    return _type_named(type(value).__name__)


def _type_named(name: str) -> str:
    return _TYPES.get(name.rpartition(".")[2], "this object")


def missing_member(owner: object, name: object) -> str:
    """Say why `owner.name` or `owner[name]` is undefined."""
    kind, shown = describe_type(owner), quoted(str(name))
    if isinstance(owner, Mapping):
        return _with_suggestion(f"the dictionary has no key {shown}", name, owner)
    if isinstance(owner, Sequence) and isinstance(name, int):
        return f"index {name} is out of range for {kind} of length {len(owner)}"
    members: Sequence[str] = _LOOP_MEMBERS if isinstance(owner, LoopContext) else ()
    if isinstance(owner, Namespace):
        members = owner._Namespace__attrs
    return _with_suggestion(f"{kind} has no member {shown}", name, members)


def missing_export(library: Source, name: object) -> str:
    file = library.path.name if library.path else "the imported file"
    declared = [span.text for span in map(declared_name, scan_tags(library)) if span]
    if name not in declared:
        problem = f"{file} has no macro or variable {quoted(str(name))}"
        return _with_suggestion(problem, name, declared)
    if str(name).startswith("_"):
        return f"{quoted(str(name))} starts with `_`, so it is private to {file}"
    return f"{file} sets {quoted(str(name))} only inside a loop, a macro or a branch"


def wrong_arguments(macro: Macro, count: int, keywords: Mapping[str, object]) -> str | None:
    """Say why a macro refuses a call, if it does."""
    names: Sequence[str] = macro.arguments
    callee = quoted(f"{macro.name or 'caller'}({', '.join(names)})")
    for keyword in () if macro.catch_kwargs else keywords:
        if keyword == "caller" and not (macro.caller or keyword in names):
            return f"{callee} never uses `caller()`, so it takes no `{{% call %}}` block"
        if keyword in names[:count]:
            return f"{quoted(keyword)} is given twice in this call of {callee}"
        if keyword not in (*names, "caller", "_loop_vars", "_block_vars"):
            return _with_suggestion(
                f"{callee} takes no keyword argument {quoted(keyword)}", keyword, names
            )
    if count > len(names) and not macro.catch_varargs:
        return f"{callee} takes {counted(len(names), 'argument')}, not {count}"
    return None


def _with_suggestion(problem: str, name: object, known: Iterable[object]) -> str:
    remedy = did_you_mean(str(name), (other for other in known if isinstance(other, str)))
    return f"{problem}; {remedy}" if remedy else problem
