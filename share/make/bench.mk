# The benchmark and the soak. tests/bench/README.md describes them.

BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*.c))

.PHONY: bench soak

bench:
	@share/make/provide $(TEST_NEEDS) bench
	@$(MAKE) -s $(AGAIN) test-programs $(BENCH_PROGRAMS)
	@$(WITH_SERVERS) tests/bench/run $(MEASURES)

soak:
	@share/make/provide $(TEST_NEEDS)
	@$(MAKE) -s $(AGAIN) test-programs
	@$(WITH_SERVERS) tests/bench/soak

$(BENCH_PROGRAMS): %: %.o $(BUILD)/libinbox.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(INBOX_LIBS) $(shell $(PKG_CONFIG) --libs $(MODULES))
