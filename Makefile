# Every target sets up what it needs in .venv.

PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
NATIVE := $(shell find src -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi' -o -name '*.h')

.PHONY: demo test lint docs bench figures clean

demo: .venv/klucb.done
	@$(BIN)/python -c 'import klucb; print("Vector instructions:", klucb.SIMD)'
	$(BIN)/klucb simulate --means 0.1 0.05 0.05 0.05 0.02 0.02 0.02 0.01 0.01 0.01 \
		--policy klucb klucb+ imed thompson --horizon 20000 --runs 1000 --seed 0 --plot regret.png

test: .venv/klucb.done .venv/group-test.done
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

lint: docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(filter-out %.h,$(NATIVE))
	$(BIN)/mypy
	$(BIN)/stubtest klucb --mypy-config-file pyproject.toml --allowlist .ci/stubtest-allowlist \
		--ignore-unused-allowlist

# A broken link is an error.
docs: .venv/klucb.done .venv/group-lint.done
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/site

bench: .venv/klucb.done .venv/group-bench.done
	$(BIN)/pip install --quiet --no-deps best-arm==0.1.1  # it pins a SciPy that it does not need
	$(BIN)/python -m benchmarks $(SECTIONS)

figures: .venv/klucb.done .venv/group-bench.done
	$(BIN)/python examples/ten_arms.py docs/ten-arms.png
	$(BIN)/python -m benchmarks.empirical docs/kinf-cost.png
	$(BIN)/python examples/long_runs.py docs/long-runs.png
	$(BIN)/python -m benchmarks.situations docs/priors.png

clean:
	rm -rf .venv build src/*.egg-info
	find src -name '*.so' -delete

.venv/pip.done:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	@touch $@

.venv/klucb.done: $(NATIVE) setup.py pyproject.toml | .venv/pip.done
	$(BIN)/pip install --quiet --editable '.[plot]'
	@touch $@

.venv/group-%.done: pyproject.toml | .venv/pip.done
	$(BIN)/pip install --quiet --group $*
	@touch $@
