# The recordings that tests/e2e/test_screens.py and test_timeline.py replay, and the pictures in docs.

.PHONY: screenshot

test-programs: $(patsubst %,$(BUILD)/screen/%.rec,build many_cpus names service)
test-programs: $(BUILD)/screen/record_week

$(BUILD)/screen/record_scene $(BUILD)/screen/record_week: \
		$(BUILD)/screen/%: $(BUILD)/sanitized/tests/screen/%.o \
		$(BUILD)/sanitized/libtested.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/screen/%.rec: $(BUILD)/screen/record_scene
	$< $* $@

screenshot: $(BUILD)/ratetop $(WORKLOADS)
	$(PYTHON) contrib/screenshot.py $(BUILD) docs
