# Goals: all, run, test, lint, portable, install, deb, clean and more: docs/reference/building.md.
# Put `deps` before any of them to install the packages that they need first.

.PHONY: all deps run test test-programs clean

ifneq ($(filter deps,$(MAKECMDGOALS)),)

# The other goals start only when the packages are there, so they get a make of their own.
LATER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
.PHONY: $(LATER_GOALS)
$(LATER_GOALS): deps
	@:
deps:
	@sh contrib/deps.sh $(or $(LATER_GOALS),test)
	@for goal in $(LATER_GOALS); do \
		$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) $$goal || exit; \
	done

else

BUILD ?= build
DEBUG_INFO ?= -g
CFLAGS ?= -O2 $(DEBUG_INFO)
PKG_CONFIG ?= pkg-config
VERSION := $(shell sed -n 's/.*RATETOP_VERSION "\(.*\)"/\1/p' src/base/version.h)

# The bpf source is built wherever its tools are. `make BPF=no` leaves it out.
CLANG ?= clang
ifneq ($(BPF),no)
BPF_OBSTACLE := $(shell sh contrib/bpf-obstacle.sh '$(CLANG)' '$(PKG_CONFIG)')
endif
ifndef BPF
BPF := $(if $(BPF_OBSTACLE),no,yes)
else ifneq ($(BPF_OBSTACLE),)
$(error BPF=$(BPF), but $(BPF_OBSTACLE))
endif
WITHOUT_BPF := src/collect/bpf/absent.c
WITH_BPF := $(filter-out $(WITHOUT_BPF),$(wildcard src/collect/bpf/*.c))
NEED_LIBBPF := $(addprefix src/collect/bpf/,loader.c program.c refusal.c relocations.c)
LEFT_OUT := $(if $(filter yes,$(BPF)),$(WITHOUT_BPF),$(WITH_BPF))

PACKAGES := ncursesw libdw libelf libzstd liblzma inih $(if $(filter yes,$(BPF)),libbpf)
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	$(if $(WERROR),-Werror)
# Of capstone and libpfm4 only the headers are used; each is loaded when it is first needed.
CAPSTONE ?= $(shell $(PKG_CONFIG) --exists capstone 2>/dev/null && echo yes)
CAPSTONE_CFLAGS := $(if $(filter yes,$(CAPSTONE)),-DHAVE_CAPSTONE)
PACKAGE_CFLAGS := $(filter -I%,$(shell $(PKG_CONFIG) --cflags $(PACKAGES) 2>/dev/null))
OWN_CFLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -pthread -Isrc -I. $(WARNINGS) \
	$(PACKAGE_CFLAGS:-I%=-isystem %) $(CAPSTONE_CFLAGS) -isystem $(BUILD)/generated
LIBS = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty -lm -ldl -pthread

# ratetop often runs as root on other people's data. Flags from the caller come later, and win.
HARDENING_CFLAGS ?= -fPIE -fstack-protector-strong -fstack-clash-protection \
	$(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,$(FORTIFY))
FORTIFY = $(if $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS)))),\
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
HARDENING_LDFLAGS ?= -pie -Wl,-z,relro,-z,now
SANITIZE := -Og $(DEBUG_INFO) -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer

SOURCES := $(filter-out $(LEFT_OUT),$(wildcard src/*/*.c src/*/*/*.c ui/*.c ui/*/*.c))
LIBRARY_SOURCES := $(filter-out ui/main.c,$(SOURCES))
# Unit tests run the bpf source on a scripted program, so they have it with or without libbpf.
TESTED_SOURCES := $(sort $(filter-out $(WITHOUT_BPF) $(NEED_LIBBPF),$(LIBRARY_SOURCES) $(WITH_BPF))) \
	$(wildcard tests/support/*.c)
UNITS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))
WORKLOADS := $(patsubst tests/workloads/%.c,$(BUILD)/workloads/%,$(wildcard tests/workloads/*.c))

# The distribution's Python is the one that has the distribution's pytest.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

.SECONDARY:
.DELETE_ON_ERROR:

# The warning comes last, so that the compiler's lines do not hide it.
all: $(BUILD)/ratetop
ifneq ($(BPF_OBSTACLE),)
	@echo "WARNING: this ratetop has no BPF, so no --waits, --syscalls or bpf source:" \
		"$(BPF_OBSTACLE). BPF=no silences this." | fold -s -w 80 >&2
endif

run: all
	@$(BUILD)/ratetop $(ARGS)

test: test-programs
	@$(PYTHON) tests/run.py $(BUILD) $(UNITS)

test-programs: all $(BUILD)/sanitized/ratetop $(UNITS) $(WORKLOADS)

clean:
	rm -rf $(BUILD)

$(BUILD)/ratetop: $(SOURCES:%.c=$(BUILD)/obj/%.o)
	$(CC) $(CFLAGS) $(HARDENING_LDFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) $(HARDENING_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Before binutils 2.34, as on RHEL 8, libiberty has no callback for Rust's names.
%/src/symbol/demangle.o: OWN_CFLAGS += $(if $(shell $(CC) -Isrc $(CPPFLAGS) -DNO_RUST_DEMANGLER -E \
	src/symbol/demangle.c | grep -o rust_demangle_callback),,-DNO_RUST_DEMANGLER)

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) $(CPPFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/sanitized/ratetop: $(SOURCES:%.c=$(BUILD)/sanitized/%.o)
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/sanitized/libtested.a: $(patsubst %.c,$(BUILD)/sanitized/%.o,$(TESTED_SOURCES))
	rm -f $@ && $(AR) rcsTP $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/libtested.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -O1 -g -fno-omit-frame-pointer $(WARNINGS) -pthread -o $@ $<

-include $(wildcard contrib/*.mk tests/*/rules.mk)
-include $(shell find $(addprefix $(BUILD)/,obj sanitized lint fuzz/obj) -name '*.d' 2>/dev/null)

endif
