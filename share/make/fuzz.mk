# `make fuzz` runs each libFuzzer target of tests/fuzz under ASan and UBSan; with -j, side by side.

FUZZ_SECONDS ?= 3
FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_PROGRAMS := $(FUZZERS:%=$(BUILD)/tests/fuzz/%)
FUZZ_RUNS := $(FUZZERS:%=fuzz-%)

.PHONY: fuzz $(FUZZ_RUNS)

fuzz:
	@share/make/provide build clang
	@$(MAKE) -s -k --no-print-directory $(FUZZ_RUNS) CC=clang BUILD=.build/fuzz \
		CFLAGS='-O1 -g -fno-omit-frame-pointer $(SANITIZE) -fsanitize=fuzzer-no-link'

$(FUZZ_RUNS): fuzz-%: $(BUILD)/tests/fuzz/%
	@tests/fuzz/run $< $(FUZZ_SECONDS)

$(FUZZ_PROGRAMS): %: %.o $$(call objects,$$(call tested_sources,$$@)) $(BUILD)/libinbox.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(INBOX_LIBS) \
		$(shell $(PKG_CONFIG) --libs $(MODULES))
