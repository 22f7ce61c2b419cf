"""Finding the file that an `include` or `import` names, without leaving the search folders."""

from __future__ import annotations

from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import jinja2

from ipu_lang.diagnostics import quoted
from ipu_lang.paths import is_inside
from ipu_lang.source import MAX_SIZE, Source
from ipu_lang.templates.errors import LimitError, TemplateError


def find_template(name: str, folders: Sequence[Path], read: Callable[[Path], Source]) -> Source:
    """The file that an `include` names. Raises `TemplateError` or Jinja's `TemplateNotFound`."""
    windows = PureWindowsPath(name)
    if windows.anchor or ".." in windows.parts:
        remedy = "name it from the file's folder, or add its folder to `include` in ipu.toml"
        raise TemplateError(f"{quoted(name)} leads outside the search folders", None, remedy)
    for folder in folders if "\0" not in name else ():
        path = folder / PurePosixPath(name)
        if not is_inside(path, [folder, *folders]):
            raise TemplateError(f"{quoted(name)} is a link that leads out of {folder}")
        try:
            if path.exists() and not path.is_file():
                continue
            source = read(path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise TemplateError(f"cannot read {quoted(name)}: {error.strerror}") from None
        if len(source.text) > MAX_SIZE:
            raise LimitError(f"{path} is larger than the limit of 8 MB")
        return source
    searched = ", ".join(map(str, folders))
    where = f"in {searched}" if searched else "as this source is in no folder"
    raise jinja2.TemplateNotFound(name, f"cannot find {quoted(name)} {where}")


@dataclass(eq=False)
class Loader(jinja2.BaseLoader):
    folders: Sequence[Path]
    read: Callable[[Path], Source]
    build: Callable[[Source], jinja2.Template]

    def load(
        self,
        environment: jinja2.Environment,
        name: str,
        globals: MutableMapping[str, Any] | None = None,
    ) -> jinja2.Template:
        return self.build(find_template(str(name), self.folders, self.read))
