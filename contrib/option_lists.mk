# `make option-lists` renews the options in the manuals and the completions. A test says when.

.PHONY: option-lists

OPTION_LISTS := docs/ratetop.1 docs/reference/usage.md $(wildcard contrib/completions/*)

option-lists: $(BUILD)/option-lists
	@for file in $(OPTION_LISTS); do \
		$< <$$file >$(BUILD)/option-lists.out && cp $(BUILD)/option-lists.out $$file || exit; \
	done

$(BUILD)/option-lists: $(patsubst %.c,$(BUILD)/obj/%.o,contrib/option_lists.c $(LIBRARY_SOURCES))
	$(CC) $(CFLAGS) $(HARDENING_LDFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

test-programs: $(BUILD)/option-lists
