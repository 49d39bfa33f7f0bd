# Random faults under each load in turn, then an independent check. tests/README.md describes it.

LOADS ?= mixed webhooks
FAULTS ?= 50
SEED ?= 1

CHAOS_OPTIONS_mixed = --faults $(FAULTS) $(SABOTAGE:%=--sabotage %)
CHAOS_UNKNOWN = $(filter-out mixed webhooks,$(LOADS))

.PHONY: chaos

chaos:
	$(if $(CHAOS_UNKNOWN),$(error no load is named $(CHAOS_UNKNOWN): give mixed or webhooks))
	@share/make/provide $(TEST_NEEDS)
	@$(MAKE) -s $(AGAIN) test-programs
	@$(foreach load,$(LOADS),echo '== $(load)' && \
		$(WITH_SERVERS) tests/recovery/chaos/run $(load) --seed $(SEED) \
		$(CHAOS_OPTIONS_$(load)) $(if $(KEEP),--keep '$(abspath $(KEEP))/$(load)') &&) true
