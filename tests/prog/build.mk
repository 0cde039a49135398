# SPDX-License-Identifier: MIT

SCRIPT_SOURCE := tests/prog/script/script.prog.c
SCRIPT_INPUTS := $(SCRIPT_SOURCE) tests/prog/script/script.h $(PUBLIC_HEADERS)
SCRIPT_OBJECTS := $(TEST_OUT)/prog/script.bpf.o $(TEST_OUT)/prog/patient.bpf.o
# What a test needs to load them.
SCRIPT_LOADER := $(SCRIPT_OBJECTS) $(MEMSC_COMMAND) $(PROG_COMMAND)
TESTS_PROG := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/prog/*.c))

$(SCRIPT_OBJECTS): $(TEST_OUT)/prog/%.bpf.o: $(SCRIPT_INPUTS)
	$(call step,BPF)
	$(Q)$(BPF_CC) $(if $(filter patient,$*),-DPATIENT) -c -o $@ $<

$(TEST_OUT)/prog/script.o: $(SCRIPT_INPUTS)
	$(call step,CC)
	$(Q)$(CC) $(filter-out -MMD -MP,$(TEST_CFLAGS)) -c -o $@ $<

$(TESTS_PROG): $(BUILD)/%: %.c $(TEST_OUT)/prog/script.o $(TEST_LIBS_GLIBC) | $(TEST_HEADERS) \
		$(SCRIPT_LOADER)
	$(call step,CC)
	$(Q)$(CC) $(TEST_CFLAGS) -o $@ $< $(TEST_OUT)/prog/script.o $(TEST_LIBS_GLIBC) \
		-Wl,--as-needed -lbpf

# The suite that runs both ways, once more on the host.
BOTH_WAYS := runs calls packets

define sanitized_programs
$(BOTH_WAYS:%=$(TEST_OUT)/$(1)/prog-%): $(TEST_OUT)/$(1)/prog-%: tests/prog/%.c $(SCRIPT_INPUTS) \
		$(wildcard tests/prog/*.h) $(TEST_OUT)/$(1)/libmemsc.a | $(TEST_HEADERS)
	$$(call step,CC)
	$$(Q)$(CC) $(filter-out -MMD -MP,$(TEST_CFLAGS)) -O0 $(SANITIZE_$(1)) -DWITHOUT_MODULE -o $$@ \
		$$(filter %.c %.a,$$^)

test-$(1)-programs: $(BOTH_WAYS:%=$(TEST_OUT)/$(1)/prog-%)
endef

$(foreach sanitizer,asan tsan,$(eval $(call sanitized_programs,$(sanitizer))))

-include $(TESTS_PROG:=.d)

REFUSED := $(patsubst %.c,$(BUILD)/%.bpf.o,$(wildcard tests/prog/refused/*.c))

.PHONY: test-refused-programs
test-refused-programs: $(REFUSED)

$(REFUSED): $(BUILD)/%.bpf.o: %.c $(PUBLIC_HEADERS)
	$(call step,BPF)
	$(Q)$(BPF_CC) -c -o $@ $<
