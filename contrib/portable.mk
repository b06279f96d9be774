# make portable: one static file, from the objects of the usual build. What those would load from
# the system at run time comes from contrib/portable/, whose functions the linker puts in the
# place of the C library's.

.PHONY: portable

PORTABLE_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard contrib/portable/*.c))
PORTABLE_WRAPPED := dlopen dlsym dlclose getenv getpwnam getpwuid_r setlocale __open_nocancel
PORTABLE_LIBS = -Wl,--start-group -lpfm -liberty -lm -pthread -llzma \
	$(shell $(PKG_CONFIG) --static --libs $(PACKAGES) $(if $(CAPSTONE_CFLAGS),capstone)) \
	-Wl,--end-group
PORTABLE_TERMINALS := xterm-256color xterm tmux-256color tmux screen-256color screen linux \
	vt220 vt102 vt100 dumb
# Debian and Ubuntu package a static elfutils. Fedora, RHEL and Arch do not.
HAS_STATIC_LIBRARIES = $(and $(filter /%,$(shell $(CC) -print-file-name=libdw.a)),\
	$(filter /%,$(shell $(CC) -print-file-name=libbz2.a)))
PORTABLE_OBSTACLE = $(if $(filter yes,$(BPF)),$(if $(HAS_STATIC_LIBRARIES),,\
	static libraries are missing),this build has no BPF)

portable: $(BUILD)/portable/ratetop

ifeq ($(strip $(PORTABLE_OBSTACLE)),)

test-programs: portable

$(BUILD)/portable/ratetop: $(SOURCES:%.c=$(BUILD)/obj/%.o) $(PORTABLE_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -static-pie $(filter-out -pie,$(HARDENING_LDFLAGS)) $(LDFLAGS) -Wl,--strip-debug \
		$(PORTABLE_WRAPPED:%=-Wl,--wrap=%) -o $@ $^ $(PORTABLE_LIBS)

else

.PHONY: $(BUILD)/portable/ratetop
$(BUILD)/portable/ratetop:
	@echo "make portable: $(strip $(PORTABLE_OBSTACLE)). Run 'make deps portable' on Debian 12," \
		"Ubuntu 24.04 or later; the file then runs on other systems too." >&2
	@false

endif

# A line `":b64:..."` for each terminal.
$(BUILD)/generated/terminals.inc: contrib/portable.mk
	@mkdir -p $(@D)
	for name in $(PORTABLE_TERMINALS); do \
		entry=$$(infocmp -x -0 -q -Q2 $$name) && echo "\":$$entry\"" || exit; \
	done >$@

$(BUILD)/obj/contrib/portable/terminals.o $(BUILD)/lint/contrib/portable/terminals.ok: \
	$(BUILD)/generated/terminals.inc
