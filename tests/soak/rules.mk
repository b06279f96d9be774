# make soak: a long, hard run on screen, in which nothing may keep growing.

.PHONY: soak

SOAK_SECONDS ?= 1200

soak: $(BUILD)/ratetop $(WORKLOADS)
	@PYTHONPATH=tests $(PYTHON) -B -m soak $(BUILD) $(SOAK_SECONDS)
