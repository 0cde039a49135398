# SPDX-License-Identifier: MIT

MEMSC_COMMAND := $(BUILD)/bin/memsc
TOOLS_INCLUDES := -Itools -Ilibmemsc/ring -Ilibmemsc/route
TOOLS_SOURCES := $(wildcard tools/*.c) $(addprefix libmemsc/route/,binary.c stats.c status.c)
TOOLS_OBJECTS := $(TOOLS_SOURCES:%.c=$(BUILD)/obj/command/%.o)

# So that the command also starts in a container that has no glibc.
TOOLS_STATIC := $(call with,static,-static-pie)

ALL += $(MEMSC_COMMAND)
TIDY_CFLAGS += $(TOOLS_INCLUDES)

$(TOOLS_OBJECTS): $(BUILD)/obj/command/%.o: %.c | $(CALLS_HEADER)
	$(call step,CC)
	$(Q)$(CC) $(CFLAGS_COMMON) -fPIE $(TOOLS_INCLUDES) -c -o $@ $<

# The name of every call in the kernel's headers. Two of their numbers are not calls.
$(BUILD)/gen/call_names.inc: | $(CALLS_HEADER)
	$(call step,GEN)
	$(Q)$(CC) $(filter-out -MMD -MP,$(CFLAGS_COMMON)) -dM -E -include asm/unistd.h -x c /dev/null | \
		sed -En '/__NR_(syscalls|arch_specific_syscall) /d; s/^#define __NR_([a-z0-9_]+) .*/[__NR_\1] = "\1",/p' >$@

$(BUILD)/obj/command/tools/ranking.o: $(BUILD)/gen/call_names.inc

$(MEMSC_COMMAND): $(TOOLS_OBJECTS) tools/build.mk
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) $(TOOLS_STATIC) -o $@ $(TOOLS_OBJECTS)

INSPECT := $(BUILD)/libexec/memsc-inspect
INSPECT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tools/inspect/*.c tools/inspect/*/*.c))
INSPECT_SHARED := $(patsubst %,$(BUILD)/obj/command/%.o, \
	$(addprefix tools/,cli domains layout module program counts ranking) \
	$(addprefix libmemsc/route/,binary stats status))

ALL += $(INSPECT)
TIDY_CFLAGS += -Itools/inspect

$(INSPECT_OBJECTS): $(BUILD)/obj/%.o: %.c | $(CALLS_HEADER)
	$(call step,CC)
	$(Q)$(CC) $(CFLAGS_COMMON) -fPIE -Itools/inspect $(TOOLS_INCLUDES) -c -o $@ $<

$(INSPECT): $(INSPECT_OBJECTS) $(INSPECT_SHARED) $(BUILD)/lib/libmemsc.a
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) $(TOOLS_STATIC) -pthread -o $@ $^ -ljansson

TRIAL := $(BUILD)/libexec/memsc-trial

ALL += $(TRIAL) $(call with,musl,$(TRIAL)-musl)

$(TRIAL): tools/trial/main.c
	$(call step,CC)
	$(Q)$(CC) -O2 -g $(LDFLAGS) -o $@ $<

$(TRIAL)-musl: tools/trial/main.c $(MEMSC_GCC)
	$(call step,CC)
	$(Q)$(MEMSC_GCC) -O2 -g -static-pie -o $@ $<

PROG_COMMAND := $(BUILD)/libexec/memsc-prog
PROG_OBJECTS := $(patsubst %.c,$(BUILD)/obj/command/%.o,$(wildcard tools/prog/*.c))

ALL += $(call with,programs,$(PROG_COMMAND))

$(PROG_OBJECTS): $(BUILD)/obj/command/%.o: %.c
	$(call step,CC)
	$(Q)$(CC) $(CFLAGS_COMMON) $(TOOLS_INCLUDES) -c -o $@ $<

$(PROG_COMMAND): $(PROG_OBJECTS) $(patsubst %,$(BUILD)/obj/command/tools/%.o,cli layout module)
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) -o $@ $^ -lbpf

SERVICE_HELPER := $(BUILD)/libexec/memsc-service

ALL += $(call with,services,$(SERVICE_HELPER))

$(SERVICE_HELPER): tools/service/main.c include/uapi/memsc_abi.h
	$(call step,CC)
	$(Q)$(CC) $(filter-out -MMD -MP,$(CFLAGS_COMMON)) $(LDFLAGS) -fPIE -static-pie -o $@ $<

# What `memsc prog build` does, which cannot run here in a cross-build.
BPF_MACHINE := $(if $(ARM64),aarch64,x86_64)
BPF_CC := clang -target bpf -mcpu=v3 -O2 -g -std=gnu11 -Wall -Wextra $(WERROR) -D_GNU_SOURCE \
	-D__$(BPF_MACHINE)__ $(if $(ARM64),--sysroot=$(ARM64_SYSTEM)) -Iinclude/public \
	-idirafter $(ARM64_SYSTEM)/usr/include/$(BPF_MACHINE)-linux-gnu -fdebug-prefix-map=$(CURDIR)=.

-include $(TOOLS_OBJECTS:.o=.d) $(INSPECT_OBJECTS:.o=.d) $(PROG_OBJECTS:.o=.d)
