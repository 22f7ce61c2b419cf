"""No import cycles. import-linter compares siblings, so it misses one through an `__init__.py`."""

from graphlib import TopologicalSorter

import pytest

PACKAGES = ("ipu_as", "ipu_cli", "ipu_debug", "ipu_emu", "ipu_graph", "ipu_lang", "ipu_lsp")


@pytest.mark.tools
@pytest.mark.parametrize("package", PACKAGES)
def test_the_modules_of_a_package_can_be_sorted_by_their_imports(package):
    import grimp

    graph = grimp.build_graph(package, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules
