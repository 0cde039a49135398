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
