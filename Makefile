PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Tests and benchmarks start many processes, which should not each compile the code again.
COMPILE := $(BIN)/python -m compileall -q agent controller models radio_backends

.PHONY: demo test lint

demo: .venv/run.stamp
	$(BIN)/rat-agent demo

test: .venv/dev.stamp .venv/dbusmock.stamp
	@$(COMPILE)
	$(BIN)/pytest --numprocesses 4 --dist worksteal

lint: .venv/dev.stamp .venv/train.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Both need root, for network namespaces. DATA is a folder of real traces; see docs/benchmarks/README.md.
.PHONY: bench chaos
bench: .venv/dev.stamp .venv/bench.stamp .venv/train.stamp
	@$(COMPILE)
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA))

chaos: .venv/run.stamp
	@$(COMPILE)
	$(BIN)/python -m benchmarks.chaos

.PHONY: wifi-lab
wifi-lab: .venv/run.stamp
	$(BIN)/python -m benchmarks.wifi --full

# Its one dependency would need a compiler, so the tests run it on Debian's python3-dbus.
.venv/dbusmock.stamp: | .venv/dev.stamp
	$(INSTALL) --no-deps python-dbusmock==0.38.1
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

# One stamp per extra: dev, train, bench.
.venv/%.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch $@
