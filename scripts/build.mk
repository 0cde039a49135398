# SPDX-License-Identifier: MIT

.PHONY: lint format lockstep-qemu

lint:
	$(Q)scripts/lint

format:
	$(Q)scripts/lint --fix

lockstep-qemu:
	$(Q)scripts/fetch $@ >/dev/null

# Guests that start together may all build the agent at once, so each renames its own into place.
$(BUILD)/vm/agent: scripts/guest/agent.c
$(BUILD)/vm/bin/vm-profile: scripts/guest/vm-profile.c
$(BUILD)/vm/agent $(BUILD)/vm/bin/vm-profile:
	$(call step,CC)
	$(Q)$(CC) $(filter-out -MMD -MP,$(CFLAGS_COMMON)) -static -s -o $@.$$$$ $< && mv $@.$$$$ $@

$(BUILD)/vm/%/tcg_int3.ko: $(wildcard scripts/guest/tcg_int3/*)
	$(call step,KBUILD)
	$(Q)kernel=$$(scripts/fetch kernel-$*) && \
		scripts/build-module $$kernel/build $@ '$^' $(KBUILD_OPTIONS)

# What clang-tidy needs to parse any user-space file. A build.mk may add to it.
TIDY_CFLAGS += $(filter -std=% -D% -I%,$(CFLAGS_COMMON)) -I$(BUILD)/include

.PHONY: tidy-flags
tidy-flags: $(BUILD)/gen/memsc_calls.h $(PUBLIC_HEADERS)
	@echo $(TIDY_CFLAGS)
