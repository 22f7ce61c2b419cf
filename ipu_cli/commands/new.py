"""`ipu new`."""

from __future__ import annotations

import keyword
import re
import unicodedata
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

import click

from ipu_cli.output import report
from ipu_lang.diagnostics import quoted
from ipu_lang.isa import HOST_DEFAULT, LIBRARY_DEFAULT
from ipu_lang.paths import absolute

_PACKAGE = "src/ipu_apps/$name"
_FILES = {
    "README.md": "README.md",
    "ipu.toml": "ipu.toml",
    "pytest.ini": "pytest.ini",
    "kernel.asm": "$package/$name.asm",
    "app.py": "$package/__init__.py",
    "runner.py": "$package/__main__.py",
    "test.py": "test/test_$name.py",
}
"""Where each template of starter/ goes."""
_KERNEL_FOLDER = "kernels/elementwise/$name"
_LIBRARY_FILES = {
    "library/README.md": "README.md",
    "library/pytest.ini": "pytest.ini",
    "library/kernel.asm": "$package/$name.asm",
    "library/kernel.toml": "$package/kernel.toml",
    "library/data.py": "$package/data.py",
}


@click.command("new")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--isa",
    type=click.Choice([HOST_DEFAULT, LIBRARY_DEFAULT]),
    default=HOST_DEFAULT,
    help=f"{LIBRARY_DEFAULT} makes a library kernel instead. Default: {HOST_DEFAULT}.",
)
def command(folder: Path, isa: str) -> None:
    """Create a small working application, or a library kernel.

    An application has a kernel, its cases, an application class, a debug runner and tests. A
    library kernel has a kernel.toml, whose cases run in fp32 and NX8. Either is named after
    FOLDER, which must be new or empty.
    """
    if folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise click.UsageError(f"{quoted(str(folder))} is not empty")
    name = _module_name(absolute(folder).name)
    is_library = isa == LIBRARY_DEFAULT
    package = Template(_KERNEL_FOLDER if is_library else _PACKAGE).substitute(name=name)
    names = {"name": name, "package": package, "app": _class_name(name)}
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".new-", dir=folder) as draft:
        _write_templates(Path(draft), _LIBRARY_FILES if is_library else _FILES, names)
        if not is_library:
            _write_data(Path(draft, package, "test_data"))
        for entry in list(Path(draft).iterdir()):
            entry.rename(folder / entry.name)
    kind = "kernel" if is_library else "application"
    report.echo(f"Created the {kind} `{name}`. In the folder {report.short_path(folder)}, try:\n")
    report.echo(f"  ipu run {package}/{name}.asm\n  ipu test")


def _module_name(folder: str) -> str:
    plain = unicodedata.normalize("NFKD", folder).encode("ascii", "ignore").decode()
    name = "_".join(re.findall("[a-z0-9]+", plain.lower()))
    # `ipu_apps.base` is ours.
    usable = name.isidentifier() and not keyword.iskeyword(name) and name != "base"
    return name if usable else f"app_{name}".rstrip("_")


def _class_name(module: str) -> str:
    name = module.title().replace("_", "").removesuffix("App") + "App"
    return "MyIpuApp" if name == "IpuApp" else name


def _write_templates(folder: Path, places: dict[str, str], names: dict[str, str]) -> None:
    for template, place in places.items():
        text = (files("ipu_cli") / "starter" / f"{template}.tmpl").read_text("utf-8")
        path = folder / Template(place).substitute(names)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(Template(text).substitute(names).encode())


def _write_data(folder: Path) -> None:
    """Small whole numbers, so that a wrong result is easy to read."""
    import numpy as np

    from ipu_emu.cases.data_files import write_file

    rng = np.random.default_rng(0)
    x, w = (rng.integers(-9, 10, shape).astype(np.float32) for shape in ((64, 128), 128))
    folder.mkdir()
    for name, array in {"x": x, "w": w, "y": np.maximum(x * w, 0)}.items():
        write_file(folder / f"{name}.npy", array)
