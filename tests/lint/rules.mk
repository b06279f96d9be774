# `make lint` checks the whole tree, `make lint FILES="a.c b.py"` only those. A C file is checked
# again only when it or a header has changed.

.PHONY: lint lint-format lint-c lint-shell lint-python lint-layers

FILES ?= $(shell find src ui tests contrib .ci -type f -not -path '*/seeds/*' | sort)
SHELL_FILES = $(filter %.sh %.bash .ci/run,$(FILES))
LINT_CFLAGS = $(OWN_CFLAGS) $(CPPFLAGS) -Werror

lint: lint-format lint-c lint-shell lint-python lint-layers

lint-format:
	@$(if $(filter %.c %.h,$(FILES)),clang-format --dry-run --Werror $(filter %.c %.h,$(FILES)))

lint-c: $(patsubst %.c,$(BUILD)/lint/%.ok,$(filter %.c,$(FILES)))

$(BUILD)/lint/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@echo "lint $<"
	@gcc $(LINT_CFLAGS) -fsyntax-only -MMD -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang $(LINT_CFLAGS) -fsyntax-only $<
	@clang-tidy --quiet $< -- $(LINT_CFLAGS) -fno-caret-diagnostics
	@touch $@

lint-shell:
	@$(if $(SHELL_FILES),shellcheck $(SHELL_FILES))

lint-python:
	@$(if $(filter %.py,$(FILES)),flake8 $(filter %.py,$(FILES)))

lint-layers:
	@$(PYTHON) tests/lint/layers.py $(filter %.c %.h,$(FILES))
	@$(PYTHON) tests/lint/cycles.py src ui
