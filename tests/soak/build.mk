# SPDX-License-Identifier: MIT

SOAK := $(TEST_OUT)/soak/soak
SOAK_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/soak/*.c))

SOAK_KERNEL ?= 6.12
SOAK_SECONDS ?= 1800

$(SOAK_OBJECTS): $(BUILD)/%.o: %.c | $(TEST_HEADERS)
	$(call step,CC)
	$(Q)$(CC) $(TEST_CFLAGS) -c -o $@ $<

$(SOAK): $(SOAK_OBJECTS) $(TEST_LIBS_GLIBC)
	$(call step,LD)
	$(Q)$(CC) -pthread -o $@ $^

.PHONY: soak
soak: $(SOAK)
	$(Q)tests/long-run '$(SOAK_KERNEL)' '$(SOAK_SECONDS)' $<

-include $(SOAK_OBJECTS:.o=.d)
