# SPDX-License-Identifier: MIT

MEMSC_COMMAND := $(BUILD)/bin/memsc
TOOLS_INCLUDES := -Itools -Ilibmemsc/ring -Ilibmemsc/route
TOOLS_SOURCES := $(wildcard tools/*.c) libmemsc/route/cpulist.c libmemsc/route/stats.c
TOOLS_OBJECTS := $(TOOLS_SOURCES:%.c=$(BUILD)/obj/command/%.o)

ALL += $(MEMSC_COMMAND)
TIDY_CFLAGS += $(TOOLS_INCLUDES)

$(TOOLS_OBJECTS): $(BUILD)/obj/command/%.o: %.c | $(CALLS_HEADER)
	$(call step,CC)
	$(Q)$(CC) $(CFLAGS_COMMON) $(TOOLS_INCLUDES) -c -o $@ $<

$(MEMSC_COMMAND): $(TOOLS_OBJECTS)
	$(call step,LD)
	$(Q)$(CC) $(LDFLAGS) -o $@ $^ -lelf

-include $(TOOLS_OBJECTS:.o=.d)
