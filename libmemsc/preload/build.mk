# SPDX-License-Identifier: MIT

PRELOAD := $(BUILD)/lib/libmemsc-preload.so
PLANNER := $(BUILD)/bin/memsc-plan
PRELOAD_OUT := $(BUILD)/preload

# Only x86-64 rewrites glibc.
REWRITING := $(addprefix libmemsc/preload/,builtin-plan.S entry.S sitecalls.c plans.c restorer.S \
	rewrite.c streams.c)

ALL += $(PRELOAD) $(if $(ARM64),,$(call with,planner,$(PLANNER)))
TIDY_CFLAGS += -Ilibmemsc/ring -Ilibmemsc/route

PLANNER_OBJECTS := $(patsubst libmemsc/%.c,$(PRELOAD_OUT)/host/%.o, \
	$(wildcard libmemsc/preload/planner/*.c) libmemsc/ring/calls.c)

$(PLANNER_OBJECTS): $(PRELOAD_OUT)/host/%.o: libmemsc/%.c | $(CALLS_HEADER)
	$(call step,CC)
	$(Q)$(CC) $(CFLAGS_COMMON) -Ilibmemsc/ring -c -o $@ $<

$(PLANNER): $(PLANNER_OBJECTS)
	$(call step,LD)
	$(Q)$(CC) -o $@ $^ -lZydis

# An upgrade may give glibc an older date, so the plan is named after its contents.
PRELOAD_LIBC := $(realpath $(shell $(CC) -print-file-name=libc.so.6))
PRELOAD_PLAN := $(PRELOAD_OUT)/libc-$(firstword $(shell cksum $(PRELOAD_LIBC) </dev/null)).plan

# The plan is empty if there is no planner, or if that refuses the glibc, which it does with status 1.
$(PRELOAD_PLAN): $(call with,planner,$(PLANNER))
	$(call step,PLAN)
	$(Q): >$@ $(call with,planner,&& $(PLANNER) --output $@ $(PRELOAD_LIBC) || { [ $$? = 1 ] && \
		echo 'note: this glibc cannot be rewritten$(comma) so the preload library will interpose' >&2; })

# The code runs in the middle of glibc's functions, so it must leave the vector
# registers alone. It brings its own string functions, which must not be turned
# into calls of themselves.
PRELOAD_CFLAGS := $(CFLAGS_COMMON) -Ilibmemsc/ring -Ilibmemsc/route -fPIC -fvisibility=hidden \
	-mgeneral-regs-only -ftls-model=initial-exec -fasynchronous-unwind-tables \
	-fno-stack-protector -fcf-protection=none -fno-tree-loop-distribute-patterns -U_FORTIFY_SOURCE \
	$(if $(ARM64),-mno-outline-atomics)

# Every program loads the library, so it has two segments and needs no other
# library, not even a particular libc.
PRELOAD_LDFLAGS := -shared -nostdlib -Wl,--version-script=libmemsc/preload/versions.map \
	-Wl,-z,noseparate-code,-z,norelro,-z,lazy,-z,initfirst,-z,nodelete,--hash-style=gnu \
	-Wl,-T,libmemsc/preload/layout.ld -Wl,--eh-frame-hdr,--build-id,-soname,$(notdir $(PRELOAD))

# glibc turns a program's shadow stack off if any library lacks this mark.
ifndef ARM64
PRELOAD_LDFLAGS += -Wl,-z,shstk
endif

PRELOAD_OBJECTS := $(patsubst libmemsc/%,$(PRELOAD_OUT)/%.o, \
	$(filter-out $(if $(ARM64),$(REWRITING)),$(wildcard libmemsc/preload/*.[cS])) \
	$(RING_SOURCES) $(ROUTE_SOURCES))

$(PRELOAD_OBJECTS): $(PRELOAD_OUT)/%.o: libmemsc/% libmemsc/preload/build.mk | $(CALLS_HEADER)
	$(call step,CC)
	$(Q)$(CC) $(PRELOAD_CFLAGS) -DPLAN_FILE='"$(PRELOAD_PLAN)"' -c -o $@ $<

$(PRELOAD_OUT)/preload/builtin-plan.S.o: $(PRELOAD_PLAN)

$(PRELOAD): $(PRELOAD_OBJECTS) libmemsc/preload/versions.map libmemsc/preload/layout.ld
	$(call step,LD)
	$(Q)$(CC) $(PRELOAD_LDFLAGS) -o $@ $(PRELOAD_OBJECTS)

-include $(PLANNER_OBJECTS:.o=.d) $(PRELOAD_OBJECTS:.o=.d)
