# SPDX-License-Identifier: MIT
# Built as a user would build them: from the installed header and the shared library.

EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))

ALL += $(EXAMPLES)

$(EXAMPLES): $(BUILD)/%: %.c $(BUILD)/include/memsc.h $(BUILD)/lib/libmemsc.so
	$(call step,CC)
	$(Q)$(CC) $(filter-out -I% -MMD -MP,$(CFLAGS_COMMON)) -I$(BUILD)/include -o $@ $< \
		-L$(BUILD)/lib -lmemsc -Wl,-rpath,'$$ORIGIN/../lib'
