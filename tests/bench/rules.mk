# make bench: ratetop beside htop and perf; see docs/reference/performance.md.

.PHONY: bench

$(BUILD)/workloads/fill_folder: $(BUILD)/obj/tests/bench/fill_folder.o \
		$(LIBRARY_SOURCES:%.c=$(BUILD)/obj/%.o)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(HARDENING_LDFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

bench: $(BUILD)/ratetop $(WORKLOADS) $(BUILD)/workloads/fill_folder
	@PYTHONPATH=tests $(PYTHON) -B -m bench $(BUILD) $(BENCH)
