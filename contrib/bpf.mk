# The BPF program, which is compiled once for every kernel and embedded, and the names of the
# system calls. The Makefile decides whether BPF is yes or no.

GENERATED := $(BUILD)/generated
BPF_KERNEL := src/collect/bpf/kernel
# The kernel's headers are where the host's compiler finds them. Its own types are not needed.
BPF_CFLAGS = -target bpf -mcpu=v2 -std=gnu11 -O2 -g -fdebug-prefix-map=$(CURDIR)=. -Isrc -Wall \
	-I$(GENERATED) $(if $(WERROR),-Werror) $(shell $(CLANG) -v -E - </dev/null 2>&1 | \
		sed -n '/<\.\.\.> search/,/End of search/s/^ \(\/.*\)/-idirafter \1/p')

BPF_PROBES := $(wildcard src/collect/probes/*.bpf.h)
BPF_HEADERS := $(wildcard $(BPF_KERNEL)/*.h src/collect/probes/*.h) src/collect/bpf/records.h \
	src/model/histogram_buckets.h src/model/probe_table.h $(GENERATED)/probes.inc

$(GENERATED)/probes.inc: $(BPF_PROBES) src/model/probe_table.h
	@mkdir -p $(@D)
	printf '#include "%s"\n' $(BPF_PROBES:src/%=%) >$@

$(GENERATED)/ratetop.bpf.o: $(BPF_KERNEL)/ratetop.bpf.c $(BPF_HEADERS)
	$(CLANG) $(BPF_CFLAGS) -c -o $@ $<

# The assembler embeds it. A compiler cache does not see that, so the command has its checksum.
%/src/collect/bpf/loader.o: OWN_CFLAGS += -Wa,-I$(GENERATED) \
	-DEMBEDDED_SUM=$(firstword $(shell cksum $(GENERATED)/ratetop.bpf.o))

# A line `[NUMBER] = "NAME",` for each call in that header, and none where there is no such header.
list_calls = printf '\#if __has_include(<$(1)>)\n\#include <$(1)>\n\#endif\n' | \
	$(CC) $(CPPFLAGS) -E -dM - | sed -n 's/^\#define __NR_\([a-z0-9_]*\) .*/[__NR_\1] = "\1",/p' | \
	grep -v -e '"syscalls"' -e '"arch_specific_syscall"' | LC_ALL=C sort | \
	$(CC) $(CPPFLAGS) -E -P $(2) - >$@

$(GENERATED)/calls.inc:
	@mkdir -p $(@D)
	$(call list_calls,asm/unistd.h,-imacros asm/unistd.h)

$(GENERATED)/calls_32.inc:
	@mkdir -p $(@D)
	$(call list_calls,asm/unistd_32.h,$(if $(filter x86_64%,$(shell $(CC) -dumpmachine)),\
		-imacros asm/unistd_32.h,-include /dev/null))

# So that a change of BPF links the program again.
$(GENERATED)/bpf-$(BPF):
	@mkdir -p $(@D) && rm -f $(GENERATED)/bpf-* && touch $@

products_of = $(foreach tree,obj sanitized fuzz/obj,$(BUILD)/$(tree)/src/collect/$(1).o) \
	$(BUILD)/lint/src/collect/$(1).ok
$(call products_of,bpf/loader): $(GENERATED)/ratetop.bpf.o
$(call products_of,bpf/source) $(call products_of,bpf/absent): $(GENERATED)/bpf-$(BPF)
$(call products_of,probes/call_names): $(GENERATED)/calls.inc $(GENERATED)/calls_32.inc

# Only clang can compile it. The check that is left out misfires in a macro of libbpf.
$(BUILD)/lint/$(BPF_KERNEL)/%.ok: $(BPF_KERNEL)/%.c $(BPF_HEADERS) .clang-tidy
	@mkdir -p $(@D)
	@echo "lint $<"
	@$(CLANG) $(BPF_CFLAGS) -Wextra -Wshadow -Wno-unused-parameter -Werror -fsyntax-only $<
	@clang-tidy --quiet --checks=-clang-analyzer-core.uninitialized.Assign $< -- $(BPF_CFLAGS) -fno-caret-diagnostics
	@touch $@
