# make bench-profiles: real programs of each language, profiled by ratetop and by perf at once.
# make test-flamegraph: the SVG in a headless browser. See docs/reference/profiling.md.

.PHONY: bench-profiles test-flamegraph

bench-profiles: $(BUILD)/ratetop
	@PYTHONPATH=tests $(PYTHON) -B -m profiles $(BUILD) $(BENCH)

test-flamegraph: $(BUILD)/ratetop $(BUILD)/workloads/spin $(BUILD)/workloads/napper
	@BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest -q -p no:cacheprovider tests/profiles/browser.py
