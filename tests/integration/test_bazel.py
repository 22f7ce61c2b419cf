import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

import ipu_lang
from tests.conftest import ROOT
from tests.tools import tool

pytestmark = pytest.mark.tools

EXAMPLE = ROOT / "examples/bazel"
OFFLINE = ["--noenable_bzlmod", "--experimental_repository_disable_download"]
AS_BAZEL_9 = ["--incompatible_strict_action_env"]

# The real rules_python is a download.
RULES_PYTHON = """
def py_library(**kwargs):
    native.py_library(tags = ["loaded"], **kwargs)

def py_test(**kwargs):
    native.py_test(tags = ["loaded"], **kwargs)
"""

KERNELS = {
    "BUILD": """
load("//:asm_rules.bzl", "assemble_asm")

assemble_asm(name = "as_text", src = "plain.asm", output_format = "mem", tags = ["passed_on"])
assemble_asm(name = "composed", src = "main.asm", srcs = ["ipu.toml", "lib/step.asm"])
assemble_asm(name = "wrong", src = "wrong.asm")
""",
    "plain.asm": "acc;; bkpt;;",
    "main.asm": '{% include "step.asm" %} BKPT;;',
    "ipu.toml": 'include = ["lib"]\ndefine = { step = 7 }',
    "lib/step.asm": "INC lr1 {{ step }};;",
    "wrong.asm": "acc;;\nsett lr1 1;;",
}


def bazel(workspace, command, *arguments):
    program = tool("bazel")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    if (java := program.parents[1] / "lib/jvm/bin/java").exists():  # conda-forge's brings its own
        environment["JAVA_HOME"] = str(java.parents[1])
    start = [program, "--batch", f"--output_base={workspace.parent / 'output'}"]
    rules = f"--override_repository=rules_python={workspace.parent / 'rules_python'}"
    return subprocess.run(
        [*start, command, *OFFLINE, rules, *arguments],
        cwd=workspace,
        env=environment,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bazel") / "workspace"
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("bazel-*"))
    (folder / "kernels/lib").mkdir(parents=True)
    for name, text in KERNELS.items():
        (folder / "kernels" / name).write_text(text)
    rules = folder.parent / "rules_python"
    (rules / "python").mkdir(parents=True)
    (rules / "WORKSPACE").touch()
    (rules / "python/BUILD").touch()
    (rules / "python/defs.bzl").write_text(RULES_PYTHON)
    return folder


@pytest.fixture(scope="module")
def build(workspace):
    targets = ["//:assemble_square.bin", "//kernels:all"]
    return bazel(workspace, "build", *AS_BAZEL_9, "--keep_going", *targets)


def test_the_example_s_test_passes_on_the_built_program(workspace, build):
    # Bazel's own Python rules fetch repositories, so the test is started as they would start it.
    variables = {"SQUARE_INST_BIN": "bazel-bin/assemble_square.bin", "PYTHONPATH": "src"}
    done = subprocess.run(
        [sys.executable, "test/test_square.py"],
        cwd=workspace,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, build.stderr + done.stderr


def test_formats_includes_and_configuration(workspace, build):
    outputs = workspace / "bazel-bin/kernels"
    assert (outputs / "composed.bin").exists(), build.stderr
    assert (outputs / "composed.bin").read_bytes() == ipu_lang.assemble("INC lr1 7;; BKPT").binary
    assert (outputs / "as_text.mem").read_text() == ipu_lang.assemble(KERNELS["plain.asm"]).mem


def test_a_wrong_source_fails_the_build_at_its_line(workspace, build):
    assert build.returncode == 1
    assert "kernels/wrong.asm:2:1" in build.stderr
    assert not (workspace / "bazel-bin/kernels/wrong.bin").exists()


def test_the_targets_are_declared_as_the_guide_has_them(workspace):
    query = "kind(genrule, //:all) + attr(tags, 'loaded|passed_on', //:all + //kernels:all)"
    done = bazel(workspace, "query", "--output=label_kind", query)
    assert sorted(done.stdout.splitlines()) == [
        "genrule rule //:assemble_square",
        "genrule rule //kernels:as_text",
        "py_library rule //:ipu_apps_lib",
        "py_test rule //:test_square",
    ], done.stderr


def test_a_missing_assembler_is_reported_with_the_remedy(workspace, build):
    done = bazel(workspace, "build", "--action_env=IPU_AS=absent", "//kernels:wrong")
    assert "cannot find absent" in done.stderr
    assert "add 'build --action_env=PATH' to .bazelrc" in done.stderr
