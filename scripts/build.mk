# SPDX-License-Identifier: MIT

.PHONY: deps lint format

deps:
	$(Q)scripts/install-deps

lint: deps
	$(Q)scripts/lint

format: deps
	$(Q)scripts/lint --fix

# Guests that start together all ask for this, hence the rename.
$(BUILD)/vm/agent: scripts/guest/agent.c
	$(call step,CC)
	$(Q)$(CC) $(filter-out -MMD -MP,$(CFLAGS_COMMON)) -static -s -o $@.$$$$ $< && mv $@.$$$$ $@
