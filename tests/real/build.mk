# SPDX-License-Identifier: MIT
# Debian's programs, natively and under memsc. They take too long for make test.

REAL_OUT := $(BUILD)/tests/real

.PHONY: test-programs real-programs

test-programs:
	$(Q)tests/real/run

# Links to the cache are made each time, in case an entry has been deleted.
real-programs: all $(BUSYBOX) $(REAL_OUT)/busybox/.config
	$(Q)programs=$$(scripts/fetch programs) && ln -sfn $$programs $(REAL_OUT)/programs
	$(Q)tracers=$$(scripts/fetch tracers) && ln -sfn $$tracers $(REAL_OUT)/tracers
	$(Q)nodejs=$$(scripts/fetch nodejs) && ln -sfn $$nodejs $(REAL_OUT)/nodejs
	$(Q)criu=$$(scripts/fetch criu) && ln -sfn $$criu $(REAL_OUT)/criu
	$(Q)suite=$$(scripts/fetch redis-tests) && ln -sfn $$suite $(REAL_OUT)/redis-tests
	$(Q)source=$$(scripts/fetch busybox) && ln -sfn $$source $(REAL_OUT)/busybox/source

# busybox's test suite reads the configuration.
$(REAL_OUT)/busybox/.config:
	$(call step,CONFIG)
	$(Q)source=$$(scripts/fetch busybox) && \
		MAKEFLAGS= make -s -C $$source O=$(abspath $(@D)) defconfig >/dev/null 2>&1
