# `make lint` runs every check; each also runs alone. `make format` mends the layout of C files.

LINT_FILES = $(shell find bin lib share tests completions .ci \( -name node_modules -o -name __pycache__ \) \
	-prune -o -type f -print)
C_FILES = $(filter %.c %.h,$(LINT_FILES))

# $(call scripts,SUFFIXES,INTERPRETER): files known by their name, or by their first line.
scripts = $(sort $(filter $1,$(LINT_FILES)) $(shell grep -lzP '\A\x23!.*\b$2\n' $(LINT_FILES)))

ESLINT := .build/eslint/node_modules/.bin/eslint
TIDY_STAMPS := $(patsubst %.c,.build/tidy/%.ok,$(SOURCES) $(TEST_C_SOURCES))
LINTS := lint-format lint-shell lint-python lint-js lint-php lint-man lint-gcc lint-clang \
	lint-symbols lint-tidy

.PHONY: lint format $(LINTS)

lint:
	@share/make/provide build transports clang lint
	@$(MAKE) -s -k $(AGAIN) --output-sync $(LINTS)
	@echo "lint: clean"

format:
	clang-format -i $(C_FILES)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-shell:
	@shellcheck $(call scripts,%.bash %.bats %.sh,(ba)?sh)

lint-python:
	@flake8 --max-line-length 100 $(call scripts,%.py,python3)

lint-js: $(ESLINT)
	@$(ESLINT) --max-warnings 0 $(call scripts,%.js %.mjs,node)

# Debian's is older than the language that the scripts are written in.
$(ESLINT):
	@echo "Installing eslint with npm into .build/eslint" >&2
	@npm install --silent --ignore-scripts --no-audit --no-fund --prefix .build/eslint eslint@8.57.1

lint-php:
	@for file in $(call scripts,%.php,php); do php -l $$file >/dev/null || exit; done

# Which other manuals are installed is a matter of the machine. A test checks links between ours.
lint-man:
	@! stdbuf -oL mandoc -Tlint man/*.[1-8] 2>&1 | grep -v -e 'referenced manual not found' -e 'mandoc\.db'

lint-gcc lint-clang: lint-%:
	@$(MAKE) -s test-programs CC=$* BUILD=.build/$* BIN=.build/$*/tools CPPFLAGS=-Werror

# From an archive, the linker silently takes the first of two definitions. Taken whole, it objects.
lint-symbols: $(call objects,$(SOURCES)) $(BUILD)/libinbox.a
	@$(foreach name,$(SEPARATE),$(LD) -r -o $(BUILD)/whole.o --whole-archive $(BUILD)/libinbox.a \
		$(call objects,$(call own_sources,$(name))) &&) rm $(BUILD)/whole.o

lint-tidy: $(TIDY_STAMPS)

.build/tidy/%.ok: %.c .clang-tidy $(call files_under,lib tests,%.h) | $(BUILD)/embedded.h
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(INBOX_CPPFLAGS) -fno-caret-diagnostics
	@touch $@
