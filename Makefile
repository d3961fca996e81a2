PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint broker reference

demo: $(INSTALLED) ## Run the engine on a synthetic stream
	$(BIN)/scalstream demo

test: $(INSTALLED) ## Run the tests; those on Kafka need Java 17 and Maven
	$(BIN)/pytest $(ARGS)

lint: $(INSTALLED) ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

broker: $(INSTALLED) ## Run Apache Kafka on 127.0.0.1:9092 until interrupted
	$(BIN)/python -m scripts.local_broker $(ARGS)

reference: $(INSTALLED) ## Write schemas/ and the tables in docs/ from the code
	$(BIN)/python -m scripts.reference

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
