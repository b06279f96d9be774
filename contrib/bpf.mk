# The BPF program, which is compiled once for every kernel and embedded, and the names of the
# system calls. The Makefile decides whether BPF is yes or no.

GENERATED := $(BUILD)/generated
BPF_KERNEL := src/collect/bpf/kernel
# The kernel's headers are where the host's compiler finds them. Its own types are not needed.
BPF_CFLAGS = -target bpf -mcpu=v2 -std=gnu11 -O2 -g -fdebug-prefix-map=$(CURDIR)=. -Isrc -Wall \
	$(if $(WERROR),-Werror) $(shell $(CLANG) -v -E - </dev/null 2>&1 | \
		sed -n '/<\.\.\.> search/,/End of search/s/^ \(\/.*\)/-idirafter \1/p')

$(GENERATED)/ratetop.bpf.o: $(wildcard $(BPF_KERNEL)/*) src/collect/bpf/records.h \
		src/model/histogram_buckets.h
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -c -o $(@:.o=.full.o) $(BPF_KERNEL)/ratetop.bpf.c
	$(BPFTOOL) gen object $@ $(@:.o=.full.o)

$(GENERATED)/ratetop.skel.h: $(GENERATED)/ratetop.bpf.o
	$(BPFTOOL) gen skeleton $< name skeleton >$@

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

products_of = $(foreach tree,obj sanitized fuzz/obj,$(BUILD)/$(tree)/src/collect/bpf/$(1).o) \
	$(BUILD)/lint/src/collect/bpf/$(1).ok
$(call products_of,program): $(GENERATED)/ratetop.skel.h
$(call products_of,source) $(call products_of,absent): $(GENERATED)/bpf-$(BPF)
$(call products_of,call_names): $(GENERATED)/calls.inc $(GENERATED)/calls_32.inc

# Only clang can compile it. The check that is left out misfires in a macro of libbpf.
$(BUILD)/lint/$(BPF_KERNEL)/%.ok: $(BPF_KERNEL)/%.c $(wildcard $(BPF_KERNEL)/*.h) .clang-tidy
	@mkdir -p $(@D)
	@echo "lint $<"
	@$(CLANG) $(BPF_CFLAGS) -Wextra -Wshadow -Wno-unused-parameter -Werror -fsyntax-only $<
	@clang-tidy --quiet --checks=-clang-analyzer-core.uninitialized.Assign $< -- $(BPF_CFLAGS) -fno-caret-diagnostics
	@touch $@
