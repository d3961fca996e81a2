PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Nothing is compiled on install, so Python must be free to keep what it compiles on first use.
unexport PYTHONDONTWRITEBYTECODE
# Programs from conda-forge, which micromamba installs.
PROGRAMS := $(CURDIR)/.cache/programs
PROVIDER := $(CURDIR)/.cache/provider
# Built from its source, since the release in conda-forge, 0.5.10, damages replicas under load.
LITESTREAM_VERSION := v0.5.18
LITESTREAM := $(CURDIR)/.cache/litestream-$(LITESTREAM_VERSION)

.PHONY: test-sign-in test-failover test-versions test-llama
.PHONY: demo install test test-slow test-deploy test-topics soak soak-split bench held-out test-label-studio lint broker posts reference

demo: $(INSTALLED) ## Run the engine on a synthetic stream
	$(BIN)/scalstream demo

install: $(INSTALLED) ## Set up .venv, which every other target also does

test: $(INSTALLED) ## Run the tests; those on Kafka need Java 17 and Maven
	$(BIN)/pytest $(ARGS)

test-slow: $(INSTALLED) ## Run the long scenarios and fault tests, which `make test` leaves out
	$(BIN)/pytest -m slow $(ARGS)

test-deploy: $(INSTALLED) ## Check deploy/ with its own tools, and a fresh install
	$(BIN)/pytest tests/deploy/on_tools.py $(ARGS)

test-sign-in: $(INSTALLED) $(PROGRAMS) $(PROVIDER)/bin/oidc-provider-mock ## Sign in through a real oauth2-proxy
	PATH="$(PROGRAMS)/bin:$(PROVIDER)/bin:$$PATH" $(BIN)/pytest tests/sign_in/on_proxy.py $(ARGS)

test-failover: $(INSTALLED) $(PROGRAMS) $(LITESTREAM)/litestream ## Lose the machine under load, with real Litestream
	PATH="$(LITESTREAM):$(PROGRAMS)/bin:$$PATH" $(BIN)/pytest -s tests/replica/on_litestream.py $(ARGS)

# A few minutes' tests, chosen for the libraries that they use. ARGS=tests runs all.
test-versions: ARGS = -m 'not slow and not kafka' \
  tests/inputs/test_kinds.py tests/tables tests/topics/test_registry.py tests/sign_in \
  tests/notifications/test_webhook.py tests/notifications/test_services.py \
  tests/encoder/test_folders.py tests/encoder/test_hub.py tests/transport/test_managed_kafka.py \
  tests/periods/test_dates.py tests/text/test_disguise.py tests/daemon/test_api.py tests/report \
  tests/released tests/replica tests/cli/test_plan.py tests/learning/test_online.py
test-versions: ## Test the oldest Python with the lowest versions allowed, and the newest with the highest
	scripts/try_versions.sh 3.11 lowest-direct $(ARGS)
	scripts/try_versions.sh 3.14 highest $(ARGS)

$(PROGRAMS):
	micromamba create --yes --quiet --prefix $@ --channel conda-forge oauth2-proxy=7.15 rclone

$(LITESTREAM)/litestream:
	GOBIN="$(LITESTREAM)" CGO_ENABLED=0 go install github.com/benbjohnson/litestream/cmd/litestream@$(LITESTREAM_VERSION)

test-llama: $(INSTALLED) .cache/llama ## Test the machine judge's client on llama.cpp, with a small model
	$(BIN)/pip install --quiet --disable-pip-version-check gguf
	PATH="$(CURDIR)/.cache/llama/bin:$$PATH" $(BIN)/pytest tests/machine/on_llama.py $(ARGS)

.cache/llama:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge 'llama.cpp=*=cpu*'

$(PROVIDER)/bin/oidc-provider-mock:
	$(PYTHON) -m venv $(PROVIDER)
	$(PROVIDER)/bin/pip install --quiet --disable-pip-version-check 'oidc-provider-mock==0.3.4' 'authlib<1.7'

test-topics: $(INSTALLED) ## Test on a real schema registry, and on Debezium with PostgreSQL
	$(BIN)/pytest tests/topics/on_real_services.py $(ARGS)

soak: $(INSTALLED) ## Kill the daemon 200 times under load, on a real broker
	$(BIN)/python -m scripts.soak $(ARGS)

soak-split: $(INSTALLED) ## The same for screeners and a coordinator, with other faults too
	$(BIN)/python -m scripts.soak_split $(ARGS)

bench: $(INSTALLED) ## Measure speed and memory; ARGS="engine --size 0.2" runs one, smaller
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[bench]'
	$(BIN)/python -m benchmarks.speed $(ARGS)

held-out: $(INSTALLED) ## Score the intervals on each corpus, with priors fitted on the others
	$(BIN)/python -m benchmarks.held_out $(ARGS)

test-label-studio: $(INSTALLED) .cache/label-studio/bin/label-studio ## Test the connector on a real one
	$(BIN)/pytest tests/connectors/on_label_studio.py $(ARGS)

.cache/label-studio/bin/label-studio:
	$(PYTHON) -m venv .cache/label-studio
	.cache/label-studio/bin/pip install --quiet --disable-pip-version-check 'label-studio==1.23.2'

lint: $(INSTALLED) ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

broker: $(INSTALLED) ## Run Apache Kafka on 127.0.0.1:9092 until interrupted
	$(BIN)/python -m scripts.local_broker $(ARGS)

posts: $(INSTALLED) ## Send synthetic posts to that broker until interrupted
	$(BIN)/python -m scripts.send_posts $(ARGS)

reference: $(INSTALLED) ## Write schemas/ and the tables in docs/ from the code
	$(BIN)/python -m scripts.reference

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable '.[dev]'
	touch $@
