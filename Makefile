PYTHON ?= python3
DATA ?= $(or $(CDRISK_TEST_DATA),../shared)
PORT ?= 9092
BIN := .venv/bin
LOWEST := .venv/lowest
LOWEST_TOOLS := hypothesis|jsonschema|onnx|psutil|pytest|trustme
LOWEST_TESTS := api/test_*.py clinical/labs contracts engine formats/fhir formats/hl7v2 formats/tables formats/test_*.py \
	formats/spectra/test_reading.py models/test_init.py models/test_registry.py library/test_known_at.py telemetry wiring \
	cli/test_commands.py stream/test_compression.py
# The first two need libraries that a plain install lacks, and the last is mostly Java.
LOWEST_CHOICE := not schemathesis and not demo and not hapis
export CDRISK_TEST_DATA := $(abspath $(DATA))

.PHONY: help demo test quick lowest lint kafka chaos fuzz bench models schemas

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## /{printf "make %-8s %s\n", $$1, $$2}' Makefile

demo: .venv/demo ## Stream made-up patients through a broker (BOOTSTRAP=host:port for your own)
	@$(BIN)/cdrisk demo $(if $(BOOTSTRAP),--bootstrap $(BOOTSTRAP))

test: .venv/dev ## Run the tests (DATA=folder with the public cohorts and samples)
	$(BIN)/pytest $(ARGS)

quick: .venv/dev ## Run the tests that need no server and no data, in under a minute
	$(BIN)/pytest -m 'not slow' $(ARGS)

lowest: .venv/dev ## Test a plain install that has the lowest declared version of each dependency
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		pyproject.toml --output-file $(LOWEST)/pins.txt
	grep -E '^($(LOWEST_TOOLS))==' constraints.txt >> $(LOWEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --compile-bytecode --requirement $(LOWEST)/pins.txt --editable .
	$(LOWEST)/bin/pytest $(addprefix tests/,$(LOWEST_TESTS)) -k '$(LOWEST_CHOICE)' $(ARGS)

lint: .venv/dev ## Check style, types and the order of imports between packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: ## Start one Apache Kafka node on loopback (needs Java 17 and Maven)
	@$(PYTHON) -m tools.kafka.broker --port $(PORT)

chaos: .venv/dev ## Break workers and three brokers under load, and check that nothing is lost or doubled
	$(BIN)/python -m tests.chaos

fuzz: .venv/dev ## Give each reader damaged input (SECONDS=180 for each, SEED=0, ONLY="hl7 spectra" for some)
	$(BIN)/python -m tests.fuzz --seconds $(or $(SECONDS),180) --seed $(or $(SEED),0) $(ONLY)

bench: .venv/dev ## Measure cdrisk beside its peers (ONLY="stream requests" for some)
	$(BIN)/python -m bench $(ONLY)

models: .venv/dev ## Add a new version of each shipped model, from the public cohorts (ONLY="cdi-severity" for some)
	$(BIN)/python -m tools.shipped_models --cohorts $(DATA)/cohorts $(ONLY)

schemas: .venv/dev ## Regenerate schemas/
	$(BIN)/python -m tools.schemas

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cdrisk needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/demo .venv/dev: .venv/%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
