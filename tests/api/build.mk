# SPDX-License-Identifier: MIT
#
# The conformance suite again, for the host: without the module, and with the
# library and the tests under each sanitizer.

CONFORMANCE := $(basename $(notdir $(shell grep -l '"conformance.h"' tests/api/*.c)))
SANITIZE_asan := -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE_tsan := -fsanitize=thread

define sanitized_suite
$(call libmemsc_archive,$(1),$(TEST_OUT)/$(1)/libmemsc.a,$(CC) $(SANITIZE_$(1)))

$(CONFORMANCE:%=$(TEST_OUT)/$(1)/%): $(TEST_OUT)/$(1)/%: tests/api/%.c $(TEST_OUT)/$(1)/libmemsc.a \
		| $(TEST_HEADERS)
	$$(call step,CC)
	$$(Q)$(CC) $(TEST_CFLAGS) -O0 $(SANITIZE_$(1)) -DWITHOUT_MODULE -o $$@ $$< $$(filter %.a,$$^)

.PHONY: test-$(1)-programs
test-$(1)-programs: $(CONFORMANCE:%=$(TEST_OUT)/$(1)/%)

-include $(CONFORMANCE:%=$(TEST_OUT)/$(1)/%.d)
endef

$(foreach sanitizer,asan tsan,$(eval $(call sanitized_suite,$(sanitizer))))
