"""A stage's arguments as far as the text of its hook tells, for tools that call no Python."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Mapping

from ipu_lang.paths import same_file
from ipu_lang.project.kernel.hooks import hooks_of
from ipu_lang.project.kernel.stages import stage_abi
from ipu_lang.project.kernel.variables import Instance
from ipu_lang.project.kernel_toml.variants import Stage
from ipu_lang.project.toml_file import Reader

_SAMPLE = 1
"""Stands for a parameter that the hook computes."""


def written_stage(instance: Instance, read: Reader) -> Stage:
    """From the first `run_stage` that names the kernel's `program`, or else the first of all."""
    kernel, nodes = instance.kernel, _nodes(instance, read)
    assigned = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    calls = [
        node
        for node in nodes
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "run_stage"
    ]
    for call in (call for call in calls if call.args):
        program = _literal(call.args[0], assigned)
        if isinstance(program, str) and not same_file(kernel.folder / program, kernel.program):
            continue
        arguments = {keyword.arg: _entries(keyword.value, assigned) for keyword in call.keywords}
        known = instance.derived | instance.parameters
        params = {
            name: known.get(name, _SAMPLE) if value is None else value
            for name, value in arguments.get("params", {}).items()
        }
        abi = stage_abi(arguments.get("abi", {}), kernel.document.fresh().root)
        is_certain = isinstance(program, str) and (
            "abi" not in arguments or isinstance(_keyword(call, "abi", assigned), dict)
        )
        own = {name: binding for name, binding in abi.items() if "register" in binding}
        return Stage(params=params, abi=own or None, is_guessed=not is_certain)
    return Stage(is_guessed=True)


def _nodes(instance: Instance, read: Reader) -> list[ast.AST]:
    hook = hooks_of(instance).stages
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(read(hook.file).text))) if hook else []
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _keyword(call: ast.Call, name: str, assigned: Mapping[str, ast.expr]) -> object:
    return next(_literal(k.value, assigned) for k in call.keywords if k.arg == name)


def _entries(node: ast.expr, assigned: Mapping[str, ast.expr]) -> dict[str, object]:
    """The entries of a dictionary that is written out, with None for each computed value."""
    match assigned.get(node.id, node) if isinstance(node, ast.Name) else node:
        case ast.Dict(keys, values):
            names = [key and _literal(key, assigned) for key in keys]
        case ast.Call(ast.Name("dict"), _, keywords):
            names, values = [k.arg for k in keywords], [k.value for k in keywords]
        case _:
            return {}
    pairs = zip(names, values, strict=True)
    return {name: _literal(value, assigned) for name, value in pairs if isinstance(name, str)}


def _literal(node: ast.expr, assigned: Mapping[str, ast.expr]) -> object:
    try:
        return ast.literal_eval(assigned.get(node.id, node) if isinstance(node, ast.Name) else node)
    except (ValueError, TypeError, RecursionError):
        return None
