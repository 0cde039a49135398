# SPDX-License-Identifier: MIT
# Built as a user would build them: from the installed headers and the shared library.

EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))
# Each has a program, NAME.prog.c, which is compiled for the kernel and also linked in.
PROG_NAMES := $(patsubst examples/prog/%.prog.c,%,$(wildcard examples/prog/*.prog.c))
PROG_EXAMPLES := $(PROG_NAMES:%=$(BUILD)/examples/prog/%)
BPF_EXAMPLES := $(PROG_NAMES:%=$(BUILD)/programs/%.bpf.o)
EXAMPLE_CC = $(CC) $(filter-out -I% -MMD -MP,$(CFLAGS_COMMON)) -I$(BUILD)/include -o $@ \
	$(filter %.c,$^) -L$(BUILD)/lib -lmemsc
UV_EXAMPLES := $(filter $(BUILD)/examples/uv_%,$(EXAMPLES))

ALL += $(filter-out $(UV_EXAMPLES),$(EXAMPLES)) $(call with,libuv,$(UV_EXAMPLES)) $(PROG_EXAMPLES) \
	$(call with,programs,$(BPF_EXAMPLES))

$(EXAMPLES): $(BUILD)/%: %.c $(PUBLIC_HEADERS) $(BUILD)/lib/libmemsc.so
	$(call step,CC)
	$(Q)$(EXAMPLE_CC) $(if $(filter $@,$(UV_EXAMPLES)),-luv) -Wl,-rpath,'$$ORIGIN/../lib'

$(PROG_EXAMPLES): $(BUILD)/%: %.c %.prog.c $(wildcard examples/prog/*.h) $(PUBLIC_HEADERS) \
		$(BUILD)/lib/libmemsc.so
	$(call step,CC)
	$(Q)$(EXAMPLE_CC) -Wl,-rpath,'$$ORIGIN/../../lib'

$(BPF_EXAMPLES): $(BUILD)/programs/%.bpf.o: examples/prog/%.prog.c examples/prog/%.h $(PUBLIC_HEADERS)
	$(call step,BPF)
	$(Q)$(BPF_CC) -c -o $@ $<
