# SPDX-License-Identifier: MIT

FUZZER := $(TEST_OUT)/fuzz/fuzz
FUZZER_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/fuzz/*.c))

FUZZ_KERNEL ?= debug
FUZZ_SECONDS ?= 1800
FUZZ_SEED ?=

$(FUZZER_OBJECTS): $(BUILD)/%.o: %.c | $(TEST_HEADERS)
	$(call step,CC)
	$(Q)$(CC) $(TEST_CFLAGS) -c -o $@ $<

# Static, because a round executes it inside an empty root.
$(FUZZER): $(FUZZER_OBJECTS) $(TEST_LIBS_GLIBC) | $(SCRIPT_LOADER)
	$(call step,LD)
	$(Q)$(CC) -static -pthread -o $@ $^

.PHONY: fuzz
fuzz: $(FUZZER)
	$(Q)tests/long-run '$(FUZZ_KERNEL)' '$(FUZZ_SECONDS)' $< $(FUZZ_SEED:%=--seed %)

-include $(FUZZER_OBJECTS:.o=.d)
