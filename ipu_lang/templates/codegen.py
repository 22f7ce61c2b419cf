"""A Jinja code generator that reports each step to the `Renderer`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, Protocol, cast

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

from ipu_lang.source import Span
from ipu_lang.templates.errors import TemplateError
from ipu_lang.templates.parsing import Template, offset_of
from ipu_lang.templates.simple_tags import SimpleText, read_run

_NOWHERE = 0
"""The position of a name that stands for all its uses in a run, which sees to a missing value."""


class Tracer(Protocol):
    """The part of the renderer that is used while a template is compiled."""

    templates: dict[str, Template]
    sites: list[Span]
    runs: list[SimpleText]

    def tick(self) -> None: ...


class TracingCodeGenerator(CodeGenerator):
    @property
    def renderer(self) -> Tracer:
        return cast("Tracer", self.environment)

    @property
    def template(self) -> Template:
        return self.renderer.templates[self.name or ""]

    def site(self, span: Span) -> int:
        self.renderer.tick()
        self.renderer.sites.append(span)
        return len(self.renderer.sites) - 1

    def tag(self, node: nodes.Node) -> int:
        return self.site(self.template.tag_at(offset_of(node)))

    # ---- Output

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        # Before Jinja works out its scopes, which must take in the names of the runs.
        for output in list(node.find_all(nodes.Output)):
            output.nodes = list(self._with_runs(output.nodes))
        super().visit_Template(node, frame)

    def _with_runs(self, children: list[nodes.Expr]) -> Iterator[nodes.Expr]:
        for is_data, group in groupby(children, lambda n: isinstance(n, nodes.TemplateData)):
            if not is_data:
                yield from group
                continue
            data = cast("list[nodes.TemplateData]", list(group))
            run = read_run(self.template.source, ((offset_of(n), n.data) for n in data))
            self.renderer.runs.append(run)
            names = (nodes.Name(name, "load", lineno=_NOWHERE) for name in run.names)
            yield _hook(data[0], "run", nodes.Const(len(self.renderer.runs) - 1), *names)

    def visit_Output(self, node: nodes.Output, frame: Frame) -> None:
        for child in node.nodes:
            self.start_write(frame, child)
            self.visit(child, frame)
            self.end_write(frame)

    def start_write(self, frame: Frame, node: nodes.Node | None = None) -> None:
        super().start_write(frame, node)
        self.write(f"environment.printed({self.tag(node)}, " if node else "(")

    def end_write(self, frame: Frame) -> None:
        self.write(")")
        super().end_write(frame)

    def visit_Name(self, node: nodes.Name, frame: Frame) -> None:
        if node.ctx != "load":
            super().visit_Name(node, frame)
            return
        reference, start = frame.symbols.ref(node.name), offset_of(node)
        if node.lineno == _NOWHERE:
            self.write(reference)
            return
        site = self.site(self.template.source.span(start, start + len(node.name)))
        self.write(f"(environment.unknown({site}) if {reference} is missing else {reference})")

    # ---- Mistakes that Jinja leaves to Python's compiler, which cannot say where they are

    def macro_body(self, node: nodes.Macro | nodes.CallBlock, frame: Frame) -> Any:
        self._refuse_repeats([parameter.name for parameter in node.args], "a parameter", node)
        return super().macro_body(node, frame)

    def signature(self, node: Any, frame: Frame, extra_kwargs: Any = None) -> None:
        self._refuse_repeats([keyword.key for keyword in node.kwargs], "given", node)
        super().signature(node, frame, extra_kwargs)

    def _refuse_repeats(self, names: list[str], role: str, node: nodes.Node) -> None:
        for name, count in Counter(names).items():
            if count > 1:
                tag = self.template.tag_at(offset_of(node))
                raise TemplateError(f"`{name}` is {role} twice", tag)

    # ---- Frames

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        if isinstance(node.node, nodes.EnvironmentAttribute):
            self.write(f"environment.{node.node.name}(")
            for argument in node.args:
                self.visit(argument, frame)
                self.write(", ")
            self.write(")")
        else:
            node.args.insert(0, nodes.Const(self.tag(node)))
            super().visit_Call(node, frame, forward_caller=forward_caller)
            del node.args[0]

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        targets = [node.target, *node.target.find_all(nodes.Name)]
        variables = _variables(target for target in targets if isinstance(target, nodes.Name))
        enter = _statement(node, "enter_loop", nodes.Const(self.tag(node)), variables)
        node.body = [enter, *node.body, _statement(node, "leave")]
        if node.test:
            node.test = _hook(node, "bounded", node.test)
        super().visit_For(node, frame)

    def visit_Macro(self, node: nodes.Macro, frame: Frame) -> None:
        node.body = [_statement(node, "bind", _variables(node.args)), *node.body]
        super().visit_Macro(node, frame)

    def visit_Include(self, node: nodes.Include, frame: Frame) -> None:
        self._in_file(super().visit_Include, node, frame)

    def visit_Import(self, node: nodes.Import, frame: Frame) -> None:
        self._in_file(super().visit_Import, node, frame)

    def visit_FromImport(self, node: nodes.FromImport, frame: Frame) -> None:
        self._in_file(super().visit_FromImport, node, frame)

    def _in_file(self, visit: Callable[[Any, Frame], None], node: nodes.Stmt, frame: Frame) -> None:
        self.writeline(f"environment.enter_file({self.tag(node)})", node)
        visit(node, frame)
        self.writeline("environment.leave()")

    def visit_Extends(self, node: nodes.Extends, frame: Frame) -> None:
        tag = self.template.tag_at(offset_of(node))
        raise TemplateError("`extends` is not supported", tag, "use `include` or `import`")

    # ---- Limits: each of these can take time or space in proportion to a value's size

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self.visit(_hook(node, "join", *node.nodes), frame)

    def visit_Compare(self, node: nodes.Compare, frame: Frame) -> None:
        node.expr = _hook(node, "bounded", node.expr)
        for operand in node.ops:
            operand.expr = _hook(node, "bounded", operand.expr)
        super().visit_Compare(node, frame)

    def visit_Tuple(self, node: nodes.Tuple, frame: Frame) -> None:
        self.write("environment.bounded(" if node.ctx == "load" else "(")
        super().visit_Tuple(node, frame)
        self.write(")")

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        self.write("environment.made(" if isinstance(node.arg, nodes.Slice) else "(")
        super().visit_Getitem(node, frame)
        self.write(")")


def _hook(at: nodes.Node, name: str, *arguments: nodes.Node) -> nodes.Call:
    """A direct call of a method of the renderer, which no template can write itself."""
    callee = nodes.EnvironmentAttribute(name)
    return nodes.Call(callee, list(arguments), [], None, None, lineno=at.lineno)


def _statement(at: nodes.Node, name: str, *arguments: nodes.Expr) -> nodes.ExprStmt:
    return nodes.ExprStmt(_hook(at, name, *arguments), lineno=at.lineno)


def _variables(names: Iterable[nodes.Name]) -> nodes.Dict:
    return nodes.Dict(
        [
            nodes.Pair(nodes.Const(n.name), nodes.Name(n.name, "load", lineno=n.lineno))
            for n in names
        ]
    )
