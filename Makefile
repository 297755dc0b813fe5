PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
TOUR := results/programs/.done
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadscope --no-loadscope-reorder

ifneq ($(shell uname -s),Linux)
$(info Measuring needs Linux. Here hwsweep can only analyse a study copied from a Linux machine.)
endif

# Every job starts Python anew, and would compile the package each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test lint bench install tools

demo: $(READY)
	@$(BIN)/hwsweep plan
	@$(BIN)/hwsweep run
	@$(MAKE) -s $(TOUR)
	@$(BIN)/hwsweep run -C examples/application
	@echo "Now open results/report.html, and examples/application/results/report.html"
	@echo "To see export, advise, tune, place and import at work again: rm $(TOUR); make demo"

# These commands do all their work anew each time, so they run again only if their inputs change.
$(TOUR): results/report.html $(wildcard examples/programs/* examples/runs/*)
	$(BIN)/hwsweep export
	$(MAKE) -C examples/programs ../../results/programs/particles ../../results/programs/stars
	@# Without counters there is no model, and the report is still worth reading.
	-$(BIN)/hwsweep advise --json results/programs/advice.json -- results/programs/particles 100
	$(BIN)/hwsweep tune --json results/programs/stars.json -- results/programs/stars
	$(BIN)/hwsweep place gpu/convolution --gpu a100 --top 3
	$(BIN)/hwsweep import 'examples/runs/{region}_t{threads}.txt' -o results/programs/perf.csv
	touch $@

# Lint and the quick tests. It lists the longest, so that one that needs the `slow` mark shows.
check: lint
	$(PYTEST) -m "not slow" --durations 5

test: $(READY)
	$(PYTEST)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow/rules

# One of them: make bench ONLY=overhead
bench: $(READY)
	$(BIN)/python -m benchmarks $(ONLY)

install: $(READY)

tools: $(READY)
	@sh envs/install-tools.sh

$(READY): pyproject.toml envs/constraints.txt
	@sh envs/install-python.sh $(PYTHON)
	@sh envs/install-tools.sh
	@touch $@
