# `make lint` runs every check; each also runs alone. `make format` mends the layout of C files, and
# of the console's JavaScript.

LINT_FILES = $(shell find bin lib share tests completions .ci \( -name node_modules -o -name __pycache__ \) \
	-prune -o -type f -print)
C_FILES = $(filter %.c %.h,$(LINT_FILES))

# $(call scripts,SUFFIXES,INTERPRETER): files known by their name, or by their first line.
scripts = $(sort $(filter $1,$(LINT_FILES)) $(shell grep -lzP '\A\x23!.*\b$2\n' $(LINT_FILES)))

NODE_TOOLS := .build/node-tools/node_modules/.bin
PRETTIER := $(NODE_TOOLS)/prettier --log-level warn --print-width 100 --tab-width 4
PAGE_CODE = $(filter share/page/%.js,$(LINT_FILES))
TIDY_STAMPS := $(patsubst %.c,.build/tidy/%.ok,$(SOURCES) $(TEST_C_SOURCES))
LINTS := lint-format lint-shell lint-python lint-js lint-php lint-man lint-gcc lint-clang \
	lint-symbols lint-tidy

.PHONY: lint format $(LINTS)

lint:
	@share/make/provide build transports clang lint
	@$(MAKE) -s -k $(AGAIN) --output-sync $(LINTS)
	@echo "lint: clean"

format: $(NODE_TOOLS)
	clang-format -i $(C_FILES)
	@$(PRETTIER) --write $(PAGE_CODE)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-shell:
	@shellcheck $(call scripts,%.bash %.bats %.sh,(ba)?sh)

lint-python:
	@flake8 --max-line-length 100 $(call scripts,%.py,python3)

lint-js: $(NODE_TOOLS)
	@$(NODE_TOOLS)/eslint --max-warnings 0 $(call scripts,%.js %.mjs,node)
	@$(PRETTIER) --check $(PAGE_CODE)

# Debian's eslint is older than the language that the scripts are written in.
$(NODE_TOOLS):
	@echo "Installing eslint and prettier with npm into .build/node-tools" >&2
	@npm install --silent --ignore-scripts --no-audit --no-fund --prefix .build/node-tools \
		eslint@8.57.1 prettier@3.3.3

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
