PYTHON ?= python3
DATA ?= $(or $(CDRISK_TEST_DATA),../shared)
PORT ?= 9092
BIN := .venv/bin
export CDRISK_TEST_DATA := $(abspath $(DATA))

.PHONY: help demo test lint kafka chaos bench models schemas

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## /{printf "make %-8s %s\n", $$1, $$2}' Makefile

demo: .venv/demo ## Stream made-up patients through a broker (BOOTSTRAP=host:port for your own)
	@$(BIN)/cdrisk demo $(if $(BOOTSTRAP),--bootstrap $(BOOTSTRAP))

test: .venv/dev ## Run the tests (DATA=folder with the public cohorts and samples)
	$(BIN)/pytest $(ARGS)

lint: .venv/dev ## Check style, types and the order of imports between packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: ## Start one Apache Kafka node on loopback (needs Java 17 and Maven)
	@$(PYTHON) -m tools.kafka.broker --port $(PORT)

chaos: .venv/dev ## Break workers and the broker under load, and check that nothing is lost or doubled
	$(BIN)/python -m tests.chaos

bench: .venv/dev ## Measure cdrisk beside its peers (ONLY="stream requests" for some)
	$(BIN)/python -m bench $(ONLY)

models: .venv/dev ## Add a new version of each shipped model, from the public cohorts (ONLY="cdi-severity" for some)
	$(BIN)/python -m cdrisk.training.shipped --cohorts $(DATA)/cohorts $(ONLY)

schemas: .venv/dev ## Regenerate schemas/
	$(BIN)/python -m tools.schemas

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cdrisk needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/demo .venv/dev: .venv/%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
