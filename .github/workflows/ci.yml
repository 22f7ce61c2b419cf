name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", targets: test-oldest test-release }
          - { python: "3.x", targets: demo test }
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make ${{ matrix.targets }}

  platforms:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install -e ".[test]"
      - run: >-
          python -m pytest -q -n auto -m "not tools and not slow"
          "@tests/platforms/sample.txt" "@tests/platforms/windows.txt" "@tests/platforms/arm64.txt"

  all:
    runs-on: ubuntu-latest
    # Ubuntu's Chromium is a snap, which Playwright cannot drive.
    container: node:20-bookworm
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install --yes python3-venv
      - uses: actions/checkout@v6
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE" && bash .ci/run
