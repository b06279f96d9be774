# make test-pmu: the real ratetop, cross-built for arm64, against the PMU that QEMU emulates.

PMU := $(BUILD)/pmu
PMU_SYSROOT := $(abspath $(PMU)/.sysroot)
PMU_LIBRARIES := $(PMU_SYSROOT)/usr/lib/aarch64-linux-gnu
PMU_CC ?= aarch64-linux-gnu-gcc
PMU_PROGRAMS := $(patsubst tests/pmu/guest/%.c,$(PMU)/guest/%,$(wildcard tests/pmu/guest/*.c))

.PHONY: test-pmu pmu-guest pmu-tools

# A guest's time is counted in instructions, so guests can run side by side.
test-pmu: pmu-guest
	BUILD=$(BUILD) $(PYTHON) -B -m pytest -ra -p no:cacheprovider tests/pmu \
		--numprocesses=auto --maxprocesses=4 --dist=loadfile $(PYTEST_FLAGS)

pmu-tools:
	@sh contrib/deps.sh test-pmu

# The compiler has a libc of its own, whose headers must not be mixed with the sysroot's.
pmu-guest: $(PMU_SYSROOT)/kernel $(PMU_PROGRAMS) | pmu-tools
	PKG_CONFIG_SYSROOT_DIR=$(PMU_SYSROOT) \
	PKG_CONFIG_LIBDIR=$(PMU_LIBRARIES)/pkgconfig:$(PMU_SYSROOT)/usr/share/pkgconfig \
	$(MAKE) BUILD=$(PMU) CC="$(PMU_CC) --sysroot=$(PMU_SYSROOT)" CFLAGS=-O2 LDFLAGS= \
		CPPFLAGS="-isystem $(PMU_SYSROOT)/usr/include/aarch64-linux-gnu" CAPSTONE=no $(PMU)/ratetop
	tests/pmu/initramfs.sh $(PMU_SYSROOT) $(PMU)/ratetop $(PMU_PROGRAMS) >$(PMU)/initramfs

$(PMU_SYSROOT)/kernel: tests/pmu/sysroot.sh | pmu-tools
	tests/pmu/sysroot.sh $(PMU_SYSROOT)

# Static, so that the loader adds next to nothing to their instruction counts.
$(PMU)/guest/%: tests/pmu/guest/%.c tests/workloads/workload.h | pmu-tools
	@mkdir -p $(@D)
	$(PMU_CC) -std=gnu11 -D_GNU_SOURCE -O1 -static $(WARNINGS) -o $@ $<
