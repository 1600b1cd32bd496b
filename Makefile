# Each target builds the environments that it needs. TVM 0.19 (extra "te") and today's TVM
# (extra "tvm") share a package name, so each has its own.
PYTHON ?= python3
TE := .venv/te/bin
TVM := .venv/tvm/bin

# Without this, TOPI and relay.build try to download tuning logs.
export TOPHUB_LOCATION := NONE

.PHONY: demo test lint test-te test-tvm test-versions test-tilelang docs bench fuzz clean
.PRECIOUS: .venv/%/base .venv/%/with-test .venv/%/with-docs .venv/%/with-fuzz

demo: .venv/te/base .venv/tvm/base
	$(TVM)/python examples/demo.py build/demo
	$(TE)/python examples/demo_te.py build/demo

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

# TVM 0.25, 0.26, and whatever a plain install brings today.
test-versions:
	PYTHON=$(PYTHON) .ci/versions

# TileLang has a TVM of its own, and needs PyTorch. The import keeps the tests from all skipping.
test-tilelang: .venv/tilelang/with-test
	.venv/tilelang/bin/python -c "import tilelang; print('TileLang', tilelang.__version__)"
	.venv/tilelang/bin/python -m pytest -q tests/tilelang

docs: .venv/te/with-docs .venv/tvm/with-docs
	$(TVM)/python docs/build.py

bench: .venv/te/with-test .venv/tvm/with-test
	$(TE)/python -m benchmarks schedules graphs startup stages renders text results mobilenet profile
	$(TVM)/python -m benchmarks llama layout memory results script steps minilm profile bisect

fuzz: .venv/tvm/with-fuzz
	$(TVM)/python -m tests.fuzz relay -max_total_time=180
	$(TVM)/python -m tests.fuzz script -max_total_time=180
	$(TVM)/python -m tests.fuzz json -max_total_time=180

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

.venv/%/with-fuzz: .venv/%/with-test
	.venv/$*/bin/pip install -q atheris
	touch $@
