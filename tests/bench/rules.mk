# make bench: ratetop beside htop and perf; see docs/reference/performance.md.

.PHONY: bench

bench: $(BUILD)/ratetop $(WORKLOADS)
	@PYTHONPATH=tests $(PYTHON) -B -m bench $(BUILD) $(BENCH)
