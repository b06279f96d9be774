BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

PACKAGES := ncursesw libdw libelf libzstd liblzma inih
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
# Recursive, so that `make deps run` asks pkg-config only after the packages are there.
OWN_CFLAGS = -std=gnu11 -D_GNU_SOURCE -pthread -Isrc -I. $(WARNINGS) \
	$(filter -I%,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
LIBS = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lpfm -liberty -lm -pthread
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

SOURCES := $(wildcard src/*/*.c ui/*.c ui/*/*.c)
LIBRARY_SOURCES := $(filter-out ui/main.c,$(SOURCES))
SUPPORT_SOURCES := $(wildcard tests/support/*.c)
UNITS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))
WORKLOADS := $(patsubst tests/workloads/%.c,$(BUILD)/workloads/%,$(wildcard tests/workloads/*.c))

.PHONY: all clean test-programs
.SECONDARY:

all: $(BUILD)/ratetop

$(BUILD)/ratetop: $(SOURCES:%.c=$(BUILD)/obj/%.o)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) $(CPPFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/sanitized/ratetop: $(SOURCES:%.c=$(BUILD)/sanitized/%.o)
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/sanitized/libtested.a: $(patsubst %.c,$(BUILD)/sanitized/%.o,$(LIBRARY_SOURCES) $(SUPPORT_SOURCES))
	rm -f $@ && $(AR) rcsTP $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/libtested.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -O1 -g -fno-omit-frame-pointer $(WARNINGS) -pthread -o $@ $<

test-programs: $(BUILD)/ratetop $(BUILD)/sanitized/ratetop $(UNITS) $(WORKLOADS)

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d)
