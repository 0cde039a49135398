# SPDX-License-Identifier: MIT
#
# Service domains; see docs/domains.md. They need x86-64.

ifndef ARM64

DOMAIN_OUT := $(BUILD)/domains
DOMAIN_COMMAND := $(BUILD)/libexec/memsc-domain
DOMAIN_INIT := $(BUILD)/libexec/memsc-domain-init

ALL += $(call with,domains,$(DOMAIN_COMMAND) $(DOMAIN_INIT))
TIDY_CFLAGS += -Idomains -Ilibmemsc

# One file, with the part of scripts/vm that knows how to boot. The link tells it that it is in a
# checkout, and is not installed.
$(DOMAIN_COMMAND): $(wildcard domains/manager/*.py) $(addprefix scripts/lib/vm/,__init__.py boot.py)
	$(call step,ZIP)
	$(Q)rm -rf $(DOMAIN_OUT)/command && mkdir -p $(DOMAIN_OUT)/command/manager $(DOMAIN_OUT)/command/vm
	$(Q)cp $(filter domains/%,$^) $(DOMAIN_OUT)/command/manager
	$(Q)cp $(filter scripts/%,$^) $(DOMAIN_OUT)/command/vm
	$(Q)python3 -m zipapp -p '/usr/bin/python3 -I' -m manager.main:main -o $@ $(DOMAIN_OUT)/command
	$(Q)chmod 755 $@
	$(Q)ln -sf $(CURDIR)/scripts/fetch $(DOMAIN_OUT)/fetch

DOMAIN_SERVER_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard domains/server/*.c))

$(DOMAIN_SERVER_OBJECTS): $(BUILD)/%.o: %.c | $(CALLS_HEADER)
	$(call step,CC)
	$(Q)$(CC) $(CFLAGS_COMMON) -Idomains -Ilibmemsc/ring -c -o $@ $<

$(DOMAIN_INIT): $(DOMAIN_SERVER_OBJECTS)
	$(call step,LD)
	$(Q)$(CC) -static-pie -o $@ $^

DOMAIN_CLIENT := $(BUILD)/lib/libmemsc-domain.so
DOMAIN_CLIENT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard domains/client/*.c))
DOMAIN_SIGNATURES := $(BUILD)/gen/memsc_signatures.h

ALL += $(call with,domains,$(DOMAIN_CLIENT))
tidy-flags: $(DOMAIN_SIGNATURES)

$(DOMAIN_SIGNATURES): include/internal/calls.tbl scripts/gen-calls
	$(call step,GEN)
	$(Q)scripts/gen-calls remote $< >$@

$(DOMAIN_CLIENT_OBJECTS): $(BUILD)/%.o: %.c | $(CALLS_HEADER) $(DOMAIN_SIGNATURES)
	$(call step,CC)
	$(Q)$(CC) $(PRELOAD_CFLAGS) -Idomains -Ilibmemsc -c -o $@ $<

# The client takes from the preload library what rewrites glibc and guards signal handlers, and
# stands in for its router. So a program that uses no domain loads none of this.
$(DOMAIN_OUT)/preload.a: $(filter-out %/main.c.o,$(PRELOAD_OBJECTS))
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(DOMAIN_CLIENT): $(DOMAIN_CLIENT_OBJECTS) $(DOMAIN_OUT)/preload.a
	$(call step,LD)
	$(Q)$(CC) -shared -nostdlib -Wl,--exclude-libs,ALL,--entry=start_static \
		-Wl,--wrap=memsc_route,--wrap=thread_suspend_for_clone,--wrap=entry_vfork_return \
		-Wl,-z,norelro,-z,lazy,-z,initfirst,-z,nodelete \
		-Wl,--eh-frame-hdr,--build-id,-soname,$(@F) -o $@ $^

-include $(DOMAIN_SERVER_OBJECTS:.o=.d) $(DOMAIN_CLIENT_OBJECTS:.o=.d)

endif
