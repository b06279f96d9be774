# make diagnose: stages slow and healthy machines, and scores the findings. docs/internals/testing.md.

.PHONY: diagnose

DIAGNOSE_PROGRAMS := $(BUILD)/diagnose/programs

diagnose: $(BUILD)/ratetop $(DIAGNOSE_PROGRAMS)/bank
	@MAKE='$(MAKE)' BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B -m diagnose $(DIAGNOSE) '$(CASES)'

$(DIAGNOSE_PROGRAMS)/%: tests/diagnose/programs/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -O1 -g $(WARNINGS) -pthread -o $@ $<

# Made only when a case needs a guest.
$(BUILD)/diagnose/initramfs: $(BUILD)/kernels/systemd.initramfs $(DIAGNOSE_PROGRAMS)/cache
	{ cat $<; cd $(DIAGNOSE_PROGRAMS) && mkdir -p bin && cp cache bin/ && \
		echo bin/cache | cpio --create --format=newc --owner=0:0 --quiet; } >$@
