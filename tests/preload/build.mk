# SPDX-License-Identifier: MIT
# What the tests of the preload library run. All of it is for glibc alone.

PROBE_OUT := $(BUILD)/tests/preload
PROBE_CFLAGS := $(filter-out -MMD -MP,$(CFLAGS_COMMON))

test-helpers: $(addprefix $(PROBE_OUT)/,probe shim.so sanitized plans)

$(PROBE_OUT)/probe: $(addprefix tests/preload/,probe.c sites.c waking.c wrappers.c probe.h)
	$(call step,CC)
	$(Q)$(CC) $(PROBE_CFLAGS) -fexceptions -o $@ $(filter %.c,$^)

# With the old kind of hash table, which the library must also be able to read.
$(PROBE_OUT)/shim.so: tests/preload/shim.c
	$(call step,CC)
	$(Q)$(CC) $(PROBE_CFLAGS) -shared -fPIC -Wl,--hash-style=sysv -o $@ $<

$(PROBE_OUT)/sanitized: tests/preload/probe.c tests/preload/waking.c tests/preload/probe.h
	$(call step,CC)
	$(Q)$(CC) $(PROBE_CFLAGS) -fsanitize=address -o $@ $(filter %.c,$^)

# glibc/ is a link to Debian 13's libraries, and plans/ holds their plan.
$(PROBE_OUT)/plans: $(PLANNER)
	$(call step,PLAN)
	$(Q)glibc=$$(scripts/fetch glibc-trixie) && ln -sfn $$glibc/usr/lib/x86_64-linux-gnu $(@D)/glibc
	$(Q)$(PLANNER) --directory $@ $(@D)/glibc/libc.so.6 && touch $@
