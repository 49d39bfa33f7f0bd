# Plain `make` only builds. The other targets are in share/make/.

VERSION := 0.2.0
BUILD ?= .build/default
BIN ?= bin

CFLAGS ?= -O2 -g -fPIE -fstack-protector-strong -fstack-clash-protection \
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LDFLAGS ?= -pie -Wl,-z,relro,-z,now
PKG_CONFIG ?= pkg-config
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla

# A program with a library of its own keeps its sources in a folder of its own, outside libinbox.a.
CORE_MODULES := glib-2.0 jansson libpq zlib
MODULE_amqp := librabbitmq
MODULE_serve := libmicrohttpd
MODULE_http := libmicrohttpd libcurl
MODULE_kafka := rdkafka
MODULE_sqs := libcurl
MODULE_servicebus := libqpid-proton
REQUIRED := amqp serve
OPTIONAL := http kafka sqs servicebus

# $(call files_under,FOLDERS,PATTERN): the files that match, at any depth.
files_under = $(sort $(foreach entry,$(filter-out %/node_modules,$(wildcard $(1:=/*))), \
	$(filter $2,$(entry)) $(call files_under,$(entry),$2)))
# $(call own_sources,NAMES): the sources that only these programs are linked with.
own_sources = $(call files_under,$(1:%=lib/%) $(1:%=lib/transport/%),%.c)

# The Debian package that holds each pkg-config module.
PACKAGE_glib-2.0 := libglib2.0-dev
PACKAGE_jansson := libjansson-dev
PACKAGE_libpq := libpq-dev
PACKAGE_zlib := zlib1g-dev
PACKAGE_librabbitmq := librabbitmq-dev
PACKAGE_libmicrohttpd := libmicrohttpd-dev
PACKAGE_rdkafka := librdkafka-dev
PACKAGE_libcurl := libcurl4-openssl-dev
PACKAGE_libqpid-proton := libqpid-proton11-dev

have = $(shell $(PKG_CONFIG) --exists $1 2>/dev/null && echo yes)
REQUIRED_MODULES := $(CORE_MODULES) $(foreach name,$(REQUIRED),$(MODULE_$(name)))
MISSING := $(foreach module,$(REQUIRED_MODULES),$(if $(call have,$(module)),,$(PACKAGE_$(module))))
ABSENT := $(foreach name,$(OPTIONAL),$(if $(call have,$(MODULE_$(name))),,$(name)))
SEPARATE := $(filter-out $(ABSENT),$(REQUIRED) $(OPTIONAL))
MODULES := $(CORE_MODULES) $(foreach name,$(SEPARATE),$(MODULE_$(name)))

TOOLS := $(filter-out $(ABSENT:%=inbox-%),$(basename $(notdir $(wildcard bin/*.c))))
PROGRAMS := $(TOOLS:%=$(BIN)/%)
LIB_SOURCES := $(filter-out $(call own_sources,$(REQUIRED) $(OPTIONAL)),$(call files_under,lib,%.c))
SOURCES := $(LIB_SOURCES) $(call own_sources,$(SEPARATE)) $(TOOLS:%=bin/%.c)
TEST_C_SOURCES := $(call files_under,tests,%.c)
# $(call tested_sources,PROGRAM): a test whose name begins with a transport's is linked with that.
tested_sources = $(foreach name,$(SEPARATE), \
	$(if $(filter $(name)%,$(notdir $1)),$(call own_sources,$(name))))
objects = $(patsubst %.c,$(BUILD)/%.o,$1)

INBOX_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DINBOX_VERSION='"$(VERSION)"' -Ilib -I$(BUILD) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(MODULES) 2>/dev/null))
INBOX_LIBS := -pthread -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(CORE_MODULES) 2>/dev/null) -lm

.PHONY: all libraries clean
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all: $(PROGRAMS)

libraries:
	$(if $(shell command -v $(CC)),,$(error no C compiler: install the package gcc))
	$(if $(shell command -v $(PKG_CONFIG)),,$(error missing package: pkg-config))
	$(if $(strip $(MISSING)),$(error missing packages: $(strip $(MISSING))))

$(PROGRAMS): $(BIN)/inbox-%: $(BUILD)/bin/inbox-%.o \
		$$(if $$(MODULE_$$*),$$(call objects,$$(call own_sources,$$*))) $(BUILD)/libinbox.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(INBOX_LIBS) \
		$(if $(MODULE_$*),$(shell $(PKG_CONFIG) --libs $(MODULE_$*)))

# Appending to a new archive keeps members that share a base name; replacing would lose some.
$(BUILD)/libinbox.a: $(call objects,$(LIB_SOURCES)) $(BUILD)/embedded.o
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/%.o: %.c | libraries $(BUILD)/embedded.h
	@mkdir -p $(@D)
	$(CC) $(INBOX_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# This file records the version of the last build, so that a new one reaches the objects that use it.
ifneq ($(shell cat $(BUILD)/version 2>/dev/null),$(VERSION))
.PHONY: $(BUILD)/version
endif
$(BUILD)/version:
	@mkdir -p $(@D)
	@echo '$(VERSION)' >$@

$(call objects,$(shell grep -l INBOX_VERSION $(SOURCES))): $(BUILD)/version

# Files that the programs carry inside them, as C strings.
EMBEDDED := share/sql/code $(call files_under,share/page,%.html %.css %.js %.svg) \
	$(sort $(wildcard $(addprefix share/sql/,migrations/* statements/* looks/*)))

$(BUILD)/embedded.h $(BUILD)/embedded.c: share/make/embed $(EMBEDDED) $(wildcard share/sql/code/*)
	@mkdir -p $(@D)
	@share/make/embed $(suffix $@) $(EMBEDDED) >$@

$(BUILD)/embedded.o: $(BUILD)/embedded.c $(BUILD)/embedded.h lib/base/limits.h | libraries
	$(CC) -Ilib $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

clean:
	rm -rf .build $(basename $(wildcard bin/*.c))

include $(wildcard share/make/*.mk)
-include $(wildcard $(patsubst %.c,$(BUILD)/%.d,$(SOURCES) $(TEST_C_SOURCES)))
