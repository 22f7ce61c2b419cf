# The VS Code extension. The top-level Makefile includes this, and defines PYTHON and VENV.

EXTENSION := vscode-extension
NODE_MODULES := $(EXTENSION)/node_modules/.package-lock.json
TREE_SITTER ?= tree-sitter
NPM_RUN := npm --prefix $(EXTENSION) run --silent

.PHONY: vsix lint-extension test-extension generate-extension tree-sitter

vsix: $(VENV) $(NODE_MODULES)
	rm -rf $(EXTENSION)/dist
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir $(EXTENSION)/dist .
	IPU_WHEEL=interpreter $(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir $(EXTENSION)/dist .
	$(NPM_RUN) build
	cp LICENSE $(EXTENSION)/dist
	mkdir -p dist
	$(NPM_RUN) package -- --out ../dist/ipu-tools.vsix

lint-extension: $(NODE_MODULES)
	$(NPM_RUN) lint

test-extension: $(NODE_MODULES)
	$(NPM_RUN) test

generate-extension: $(VENV)
	PYTHONPATH=$(EXTENSION) $(PYTHON) -m generate

# The parser's C source for Helix and Zed, and its library for Neovim.
tree-sitter:
	mkdir -p tree-sitter-ipu/parser
	cd tree-sitter-ipu && "$(TREE_SITTER)" generate --abi 14 && "$(TREE_SITTER)" build -o parser/ipu.so

$(NODE_MODULES): $(EXTENSION)/package-lock.json
	npm --prefix $(EXTENSION) ci --ignore-scripts --no-audit --no-fund
