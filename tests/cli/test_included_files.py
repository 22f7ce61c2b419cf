"""Included files with no `ipu.toml`, and trees of links."""

import pytest

from tests.cli.kernels import COPY, LIBRARY
from tests.links import symlink

MAIN = '{% set p = "lr1" %}\n{% include "lib/step.asm" %}\nBKPT;;\n'
TREE = {"main.asm": MAIN, "lib/step.asm": "INC {{ p }} 1;;\n"}


def link_tree(real, tree):
    for file in [path for path in real.rglob("*") if path.is_file()]:
        link = tree / file.relative_to(real)
        link.parent.mkdir(parents=True, exist_ok=True)
        symlink(link, file)


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


@pytest.mark.parametrize("paths", ["", "main.asm lib/step.asm", "lib/step.asm", "lib"])
def test_an_included_file_is_seen_through_its_program(ipu, paths):
    ipu.write(TREE)
    ipu(f"check --strict {paths}")
    ipu(f"fmt {paths}")


def test_the_includer_may_be_any_given_file(ipu):
    ipu.write(under("shared", TREE) | {"shared/main.asm": "BKPT;;\n", "app/main.asm": MAIN})
    ipu("check --strict -I shared app/main.asm shared/lib/step.asm")


def test_many_kernels_may_each_include_a_file_of_one_name(ipu):
    for number in range(8):
        ipu.write(under(f"k{number}", TREE) | {"ipu.toml": ""})
    ipu("check --strict")


def test_a_tree_of_links_imports_and_loads_data(ipu, folder):
    library = {
        "kernels/eltwise/copy/copy.asm": '{% import "macros.j2" as m %}\n' + COPY,
        "kernels/eltwise/macros.j2": "{% macro nothing() %}{% endmacro %}",
    }
    ipu.write(under("real", TREE | LIBRARY | library))
    link_tree(folder / "real", folder / "runfiles")
    ipu("check runfiles")
    ipu("assemble runfiles/main.asm -o main.bin")
    assert "2 passed" in ipu("test -j1 runfiles").stdout


def test_a_link_out_of_the_real_folder_is_still_refused(ipu, folder):
    ipu.write(under("real", TREE | LIBRARY) | {"secret.asm": "NOP;;", "secret.npy": b""})
    link_tree(folder / "real", folder / "runfiles")
    for name in ("lib/step.asm", "kernels/eltwise/copy/x.npy"):
        link = folder / "runfiles" / name
        link.unlink()
        symlink(link, folder / f"secret{link.suffix}")
    assert "is a link that leads out" in ipu("check runfiles/main.asm", 1).stdout
    assert "leads out of the kernel's folder" in ipu("test -j1 runfiles", 1).stdout
