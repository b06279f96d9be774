# `make lint` checks the whole tree, `make lint FILES="a.c b.py"` only those. A C file is checked
# again only when it or a header has changed.

.PHONY: lint lint-format lint-c lint-shell lint-python lint-layers

FILES ?= $(shell find src ui tests contrib .ci -type f -not -path '*/seeds/*' | sort)
SHELL_FILES = $(filter %.sh %.bash .ci/run,$(FILES))
LINT_CFLAGS = $(OWN_CFLAGS) $(CPPFLAGS) -Werror

lint: lint-format lint-c lint-shell lint-python lint-layers

lint-format:
	@$(if $(filter %.c %.h,$(FILES)),clang-format --dry-run --Werror $(filter %.c %.h,$(FILES)))

# A run of clang-tidy is slow to start, so each takes many files. Each set of FILES has its stamp.
LINT_STAMP := $(BUILD)/lint/$(firstword $(shell echo '$(FILES)' | cksum)).tidy

lint-c: $(LINT_STAMP)

$(LINT_STAMP): $(patsubst %.c,$(BUILD)/lint/%.ok,$(filter %.c,$(FILES)))
	@echo $(filter-out $(BPF_KERNEL)/%,$(patsubst $(BUILD)/lint/%.ok,%.c,$?)) | \
		xargs -r -n 12 -P "$$(nproc)" \
		sh -c 'clang-tidy --quiet "$$@" -- $(LINT_CFLAGS) -fno-caret-diagnostics' sh
	@mkdir -p $(@D) && touch $@

# clang-tidy gives clang's warnings for the tests.
$(BUILD)/lint/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@echo "lint $<"
	@gcc $(LINT_CFLAGS) -fsyntax-only -MMD -MP -MT $@ -MF $(@:.ok=.d) $<
	@$(if $(filter tests/%,$<),,clang $(LINT_CFLAGS) -fsyntax-only $<)
	@touch $@

lint-shell:
	@$(if $(SHELL_FILES),shellcheck $(SHELL_FILES))

lint-python:
	@$(if $(filter %.py,$(FILES)),flake8 $(filter %.py,$(FILES)))

lint-layers:
	@$(PYTHON) tests/lint/layers.py $(filter %.c %.h,$(FILES))
	@$(PYTHON) tests/lint/cycles.py src ui
