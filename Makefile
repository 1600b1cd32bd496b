# Each target builds the environments that it needs. TVM 0.19 (extra "te") and today's TVM
# (extra "tvm") share a package name, so each has its own.
PYTHON ?= python3
TE := .venv/te/bin
TVM := .venv/tvm/bin

# Without this, TOPI and relay.build try to download tuning logs.
export TOPHUB_LOCATION := NONE

.PHONY: test lint test-te test-tvm clean
.PRECIOUS: .venv/%/base .venv/%/with-test .venv/%/with-docs

test: .venv/te/with-test .venv/tvm/with-test lint
	$(MAKE) -j2 test-te test-tvm

lint: .venv/tvm/with-test
	$(TVM)/ruff check .
	$(TVM)/ruff format --check .
	$(TVM)/mypy

test-te: .venv/te/with-test
	$(TE)/python -m pytest -q -m "te or tvm"

test-tvm: .venv/tvm/with-test
	$(TVM)/python -m pytest -q -m "not te"

clean:
	rm -rf .venv build docs/tutorials

.venv/%/base: pyproject.toml
	$(PYTHON) -m venv .venv/$*
	.venv/$*/bin/pip install -q -e ".[$*]"
	touch $@

.venv/%/with-test: .venv/%/base
	.venv/$*/bin/pip install -q -e ".[$*,test]"
	touch $@

.venv/%/with-docs: .venv/%/base
	.venv/$*/bin/pip install -q -e ".[$*,docs]"
	touch $@
