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

# For other distributions' glibcs. In each folder, root/ is a link to the glibc, which its programs
# name as their loader, and plans/ holds its plan if it can have one.
OTHER_GLIBCS := $(addprefix $(PROBE_OUT)/glibc-,2.28 2.34 2.39)
glibc_cc = $(CC) $(PROBE_CFLAGS) --sysroot=$(1) -B$(1)/usr/lib64 -L$(1)/usr/lib64 -L$(1)/lib64 \
	-idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu \
	-Wl,--dynamic-linker=$(1)/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,$(1)/lib64
OTHER_CC = $(call glibc_cc,$(abspath $(@D))/root)

.PHONY: test-glibc-probes
test-glibc-probes: $(OTHER_GLIBCS:=/probe) $(PROBE_OUT)/glibc-2.28/late \
	$(addsuffix /plans,$(filter-out %-2.28,$(OTHER_GLIBCS)))

$(OTHER_GLIBCS:=/root): $(PROBE_OUT)/%/root:
	$(call step,FETCH)
	$(Q)root=$$(scripts/fetch $*) && ln -sfn $$root $@

$(OTHER_GLIBCS:=/probe): %/probe: $(addprefix tests/preload/,probe.c threads.c wrappers.c detours.c \
		sends.c probe.h) | %/root
	$(call step,CC)
	$(Q)$(OTHER_CC) -fexceptions -pthread -o $@ $(filter %.c,$^) -ldl

$(PROBE_OUT)/glibc-2.28/late: %/late: $(addprefix tests/preload/,probe.c late.c probe.h) | %/root
	$(call step,CC)
	$(Q)$(OTHER_CC) -o $@ $(filter %.c,$^) -ldl

$(OTHER_GLIBCS:=/plans): %/plans: $(PLANNER) | %/root
	$(call step,PLAN)
	$(Q)$(PLANNER) --directory $@ $*/root/lib64/libc.so.6 && touch $@
