# SPDX-License-Identifier: MIT

.PHONY: lint format

lint:
	$(Q)scripts/lint

format:
	$(Q)scripts/lint --fix

# Guests that start together all ask for this, hence the rename.
$(BUILD)/vm/agent: scripts/guest/agent.c
	$(call step,CC)
	$(Q)$(CC) $(filter-out -MMD -MP,$(CFLAGS_COMMON)) -static -s -o $@.$$$$ $< && mv $@.$$$$ $@

# What clang-tidy needs to parse any user-space file. A build.mk may add to it.
TIDY_CFLAGS += $(filter -std=% -D% -I%,$(CFLAGS_COMMON)) -I$(BUILD)/include

.PHONY: tidy-flags
tidy-flags: $(BUILD)/gen/memsc_calls.h $(BUILD)/include/memsc.h
	@echo $(TIDY_CFLAGS)
