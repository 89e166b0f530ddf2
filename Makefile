# Each target does all of its own set-up, in .venv. It needs Python 3.11+ and a C++ compiler.
# ARGS goes to the program: `make run ARGS="--length 100"`, `make test ARGS="-k permute"`.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# cuBLAS and cuSOLVER are a large download, of no use without a GPU.
EXTRA := $(shell nvidia-smi --list-gpus > /dev/null 2>&1 && echo '[cuda]')

CYTHON := $(shell find gputensor -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
KERNELS := $(shell find src -type f)
CXX_SOURCES := $(shell find src tests -name '*.cu' -o -name '*.cuh' -o -name '*.h' -o -name '*.cpp')
STUBBED_MODULES := $(subst /,.,$(basename $(shell find gputensor -name '*.pyi')))

# Installs one of pyproject.toml's lists of requirements, and leaves a copy as the target.
define install_list
	$(BIN)/python -c 'import tomllib; \
		print(*tomllib.load(open("pyproject.toml", "rb"))$(1), sep="\n")' > $@
	$(INSTALL) --requirement $@
endef

BUILD_TOOLS := $(VENV)/build-requirements.txt
DEV_TOOLS := $(VENV)/dev-requirements.txt
PACKAGE := $(VENV)/package-is-built

.PHONY: run test lint docs bench fuzz
.DELETE_ON_ERROR:
# Two pips must not write to one environment at once.
.NOTPARALLEL:

run: $(PACKAGE)
	$(BIN)/python examples/dmrg.py $(ARGS)

test: $(PACKAGE) $(DEV_TOOLS)
	$(BIN)/python -m tests.emulator build
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto $(ARGS)

lint: $(PACKAGE) $(DEV_TOOLS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@echo cython-lint; PATH="$(BIN):$$PATH" cython-lint $(CYTHON)
	@echo clang-format; $(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)
	$(BIN)/mypy
	$(BIN)/stubtest --concise --mypy-config-file pyproject.toml \
		--allowlist .ci/stubtest-allowlist.txt $(STUBBED_MODULES)

docs: $(PACKAGE) $(DEV_TOOLS)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --builder html docs build/docs/html
	$(BIN)/sphinx-build --quiet --fail-on-warning --builder doctest docs build/docs/doctest

bench: $(PACKAGE)
	$(BIN)/python -m benches $(ARGS)

fuzz: $(PACKAGE) $(DEV_TOOLS)
	$(BIN)/python -m tests.emulator build
	$(BIN)/python -m tests.fuzz.sanitized $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BUILD_TOOLS): pyproject.toml | $(BIN)/python
	$(call install_list,["build-system"]["requires"])

$(DEV_TOOLS): pyproject.toml | $(BIN)/python
	$(call install_list,["project"]["optional-dependencies"]["dev"])

# Without isolation the tools stay the same between builds, so only what changed is compiled.
$(PACKAGE): $(BUILD_TOOLS) setup.py $(wildcard buildtools/*.py) $(CYTHON) $(KERNELS)
	@echo "Building gputensor. The first time, this takes a few minutes."
	$(INSTALL) --no-build-isolation --editable '.$(EXTRA)'
	touch $@
