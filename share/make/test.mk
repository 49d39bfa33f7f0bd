# The test suite. tests/README.md describes these targets and their variables.

TESTS ?= tests
TEST_SOURCES := $(wildcard tests/unit/*.c tests/helpers/*.c)
TEST_PROGRAMS := $(TEST_SOURCES:%.c=$(BUILD)/%)
TEST_NEEDS := build transports demo test

# Put this before a command that uses the helpers, and depend on test-programs.
WITH_SERVERS = BIN='$(BIN)' BUILD='$(BUILD)' tests/helpers/with-servers

# What can be built depends on what is installed, so a target that installs goes on in a new make.
AGAIN = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: test test-all test-heavy test-sanitize test-programs

test: WEIGHTS := quick
test-heavy: WEIGHTS := slow heavy
test-all: WEIGHTS := quick slow heavy
test test-heavy test-all:
	@share/make/provide $(TEST_NEEDS) $(if $(filter heavy,$(WEIGHTS)),heavy deb clang)
	@$(MAKE) -s $(AGAIN) test-programs
	@WEIGHTS='$(WEIGHTS)' $(WITH_SERVERS) tests/helpers/run $(TESTS)

test-sanitize:
	@share/make/provide clang
	@SANITIZED=1 $(MAKE) --no-print-directory test WEIGHTS='quick slow' CC=clang \
		BUILD=.build/sanitize BIN=.build/sanitize/tools \
		CFLAGS='-O1 -g -fno-omit-frame-pointer $(SANITIZE)'

test-programs: $(PROGRAMS) $(TEST_PROGRAMS)

$(TEST_PROGRAMS): %: %.o $$(call objects,$$(call tested_sources,$$@)) $(BUILD)/libinbox.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(INBOX_LIBS) $(shell $(PKG_CONFIG) --libs $(MODULES))
