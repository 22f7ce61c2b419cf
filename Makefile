# `make demo` and `make test` need only Python 3.11 or later. They set up .venv themselves.

BASE_PYTHON ?= python3
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
PYTHON := .venv/$(SCRIPTS)/python
OLDEST := build/oldest/$(SCRIPTS)/python
SYSTEM_PYTHON ?= /usr/bin/python3
SYSTEM := build/system/$(SCRIPTS)/python
PYTEST := $(PYTHON) -m pytest -q -n auto
# pip leaves an editable package uncompiled, which slows each start where Python may not cache it.
COMPILE := $(PYTHON) -m compileall -q ipu_lang ipu_lsp ipu_cli emulator

# Each of these files records that a set of dependencies has been installed.
VENV := .venv/.runtime
TEST_VENV := .venv/.test
DEV_VENV := .venv/.dev

.PHONY: demo test test-all test-models test-release test-oldest test-system-python \
	test-platforms test-windows-sample lint format generate bench clean

demo: $(VENV)
	$(PYTHON) examples/fully_connected/prepare.py
	$(PYTHON) -m ipu_lang run examples/fully_connected/fully_connected.asm

test: $(TEST_VENV)
	$(PYTEST) -m "not tools and not slow"

# Also real editors, Bazel, JAX and Dask. `.ci/install-tools` installs the programs.
test-all: test test-extension $(DEV_VENV)
	$(PYTEST) -m "slow and not tools"
	$(PYTHON) -m pytest -q -m "tools and not release and not models"

# Real models, which it downloads from Hugging Face.
test-models: $(DEV_VENV)
	$(PYTHON) -m pytest -q -m models

# Installs from an sdist, from git and through pre-commit. `test-all` tries the wheel.
test-release: $(DEV_VENV)
	$(PYTEST) -m release

# `test` and the tests of JAX and Dask, with the lowest versions that pyproject.toml allows.
test-oldest:
	$(BASE_PYTHON) -m venv --clear build/oldest
	grep -oE '"[][a-z0-9_-]+>=[0-9.]+' pyproject.toml | sed 's/"//; s/\[.*]//; s/>/=/' > build/oldest/lowest.txt
	$(OLDEST) -m pip install -q -c build/oldest/lowest.txt -e ".[test,jax,dask,onnx]"
	$(OLDEST) -m pytest -q -n auto -m "not tools and not slow"
	$(OLDEST) -m pytest -q -m tools $(addprefix tests/graph/test_,jax.py subnormals.py executors.py)

# The extension's installer may pick the system's Python, which on Debian 12 is 3.11.2.
test-system-python: build/system/.test
	$(SYSTEM) -m pytest -q -n auto -m "not tools and not slow" \
		tests/lang tests/lsp tests/cli/test_check_fmt_explain.py

# Windows CPython under Wine, and arm64 Linux under qemu. docs/platforms.md has the details.
PLATFORM_TESTS := -q -m "not tools and not slow" @tests/platforms/sample.txt

test-platforms: | $(PYTHON)
	bash .ci/test-platform windows $(PLATFORM_TESTS) @tests/platforms/windows.txt
	bash .ci/test-platform arm64 $(PLATFORM_TESTS) @tests/platforms/arm64.txt

test-windows-sample: | $(PYTHON)
	bash .ci/test-platform windows $(PLATFORM_TESTS)

lint: $(DEV_VENV)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	$(dir $(PYTHON))lint-imports

format: $(DEV_VENV)
	$(PYTHON) -m ruff check --fix-only
	$(PYTHON) -m ruff format

generate: generate-extension
	$(PYTHON) -m docs.generate

bench: $(DEV_VENV)
	$(PYTHON) -m benchmarks $(ONLY)

clean:
	rm -rf .venv build dist vscode-extension/node_modules

$(PYTHON):
	$(BASE_PYTHON) -m venv .venv

$(VENV): pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install -q -e .
	$(COMPILE)
	touch $@

$(TEST_VENV) $(DEV_VENV): .venv/.%: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install -q -e ".[$*]"
	$(COMPILE)
	touch $(VENV) $@

build/system/.test: pyproject.toml
	$(SYSTEM_PYTHON) -m venv build/system
	$(SYSTEM) -m pip install -q -e ".[test]"
	touch $@

include vscode-extension/extension.mk
