# Each target does its own set-up, in .venv, with the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
# The TFLite converter is not built for Linux on Arm. Its tests skip there.
CONVERTER := $(if $(filter Linux-aarch64,$(shell uname -s)-$(shell uname -m)),tflite,tflite-export)
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test test-arm lint bench programs

demo: .venv/demo.installed
	$(BIN)/forebay demo $(ARGS)

test: .venv/dev.installed programs
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

test-arm:
	deploy/test-aarch64.sh

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/bench.installed programs
	$(BIN)/python -m benchmarks $(ARGS)

programs:
	@tests/install-programs.sh

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) "$$(grep '^torch==' constraints.txt)"
	$(INSTALL) -e '.[$*$(if $(filter-out demo,$*),$(COMMA)$(CONVERTER))]'
	touch $@

COMMA := ,
