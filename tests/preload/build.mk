# SPDX-License-Identifier: MIT
# What the tests of the preload library run. All of it is for glibc alone.

PROBE_OUT := $(BUILD)/tests/preload
PROBE_CFLAGS := $(filter-out -MMD -MP,$(CFLAGS_COMMON)) -Ilibmemsc/ring

test-helpers: $(addprefix $(PROBE_OUT)/,probe shim.so sanitized linked $(if $(ARM64),,plans))

$(PROBE_OUT)/probe: $(addprefix tests/preload/,probe.c threads.c waking.c wrappers.c probe.h \
		$(if $(ARM64),,detours.c shadow.c))
	$(call step,CC)
	$(Q)$(CC) $(PROBE_CFLAGS) -fexceptions -o $@ $(filter %.c,$^)

# With the old kind of hash table, which the library must also be able to read.
$(PROBE_OUT)/shim.so: tests/preload/shim.c
	$(call step,CC)
	$(Q)$(CC) $(PROBE_CFLAGS) -shared -fPIC -Wl,--hash-style=sysv -o $@ $<

$(PROBE_OUT)/sanitized: $(addprefix tests/preload/,probe.c sanitized.c waking.c probe.h)
	$(call step,CC)
	$(Q)$(CC) $(PROBE_CFLAGS) -fsanitize=address -o $@ $(filter %.c,$^)

# The loader ignores LD_PRELOAD in a setgid program, but not /etc/ld.so.preload or this.
$(PROBE_OUT)/linked: tests/preload/probe.c tests/preload/waking.c tests/preload/probe.h | $(PRELOAD)
	$(call step,CC)
	$(Q)$(CC) $(PROBE_CFLAGS) -o $@ $(filter %.c,$^) -Wl,--no-as-needed $(PRELOAD) \
		-Wl,-rpath,$(abspath $(BUILD)/lib)

# glibc/ is a link to Debian 13's libraries, and plans/ holds their plan.
$(PROBE_OUT)/plans: $(PLANNER)
	$(call step,PLAN)
	$(Q)glibc=$$(scripts/fetch glibc-trixie) && ln -sfn $$glibc/usr/lib/x86_64-linux-gnu $(@D)/glibc
	$(Q)$(PLANNER) --directory $@ $(@D)/glibc/libc.so.6 && touch $@
