# The recordings that tests/e2e/test_screens.py replays, and the pictures in docs.

.PHONY: screenshot

test-programs: $(patsubst %,$(BUILD)/screen/%.rec,build many_cpus names service)

$(BUILD)/screen/record_scene: $(BUILD)/sanitized/tests/screen/record_scene.o \
		$(BUILD)/sanitized/libtested.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/screen/%.rec: $(BUILD)/screen/record_scene
	$< $* $@

screenshot: $(BUILD)/ratetop $(WORKLOADS)
	$(PYTHON) contrib/screenshot.py $(BUILD) docs
