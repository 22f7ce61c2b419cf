"""Assembling and optimizing the vertex of a launch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ipu_graph.errors import CompileError
from ipu_graph.ir.recording import Launch
from ipu_graph.ir.staged_actions import StagedLaunch
from ipu_lang.analysis import analyse
from ipu_lang.binary.program import Program
from ipu_lang.diagnostics import AssemblyError
from ipu_lang.isa import REVISIONS, Revision
from ipu_lang.project.headers.launch_values import Term
from ipu_lang.project.headers.vertex import Vertex, bind_vertex
from ipu_lang.source import Source
from ipu_lang.source_tree.directives import revision_comment


@dataclass(frozen=True)
class AssembledVertex:
    program: Program
    crs: Mapping[int, Term]
    included: tuple[Source, ...]


def assemble(launch: Launch | StagedLaunch, revision: Revision) -> AssembledVertex:
    """Raises `CompileError`."""
    if (named := revision_comment(launch.source)) and named.text != revision.name:
        raise _wrong_revision(launch, named.text, revision)
    key = (launch.source, launch.vertex, revision, launch.optimize)
    try:
        kernel = _assembled(*key)
        if not all(map(_is_current, kernel.included)):
            _assembled.cache_clear()
            kernel = _assembled(*key)
    except AssemblyError as error:
        for other in REVISIONS.values():
            if other.dialect.vertices and other is not revision and _assembles(launch, other):
                raise _wrong_revision(launch, other.name, revision) from error
        raise CompileError(f"{launch.name} does not assemble: {error}") from error
    return kernel


@lru_cache(maxsize=512)
def _assembled(
    source: Source, vertex: Vertex, revision: Revision, optimize: bool
) -> AssembledVertex:
    bound, included = bind_vertex(vertex, revision), []

    def read(path: Path) -> Source:
        included.append(Source.read(path))
        return included[-1]

    analysis = analyse(source, isa=revision.name, define=bound.variables, read=read)
    program = analysis.program()
    if optimize or analysis.settings.optimize:
        from ipu_lang.optimizer.api import optimize_or_warn

        program = optimize_or_warn(program)
    return AssembledVertex(program, dict(bound.crs), tuple(included))


def _assembles(launch: Launch | StagedLaunch, revision: Revision) -> bool:
    try:
        _assembled(launch.source, launch.vertex, revision, False)
    except AssemblyError:
        return False
    return True


def _wrong_revision(launch: Launch | StagedLaunch, isa: str, device: Revision) -> CompileError:
    return CompileError(
        f"{launch.name}: {launch.source.name} is a vertex of revision {isa}, and the device's is "
        f'{device.name}; run it on IpuDevice(isa="{isa}"), or port it'
    )


def _is_current(source: Source) -> bool:
    try:
        return source.path is None or Source.read(source.path) == source
    except OSError:
        return False
