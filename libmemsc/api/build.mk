# SPDX-License-Identifier: MIT

LIBMEMSC_SOURCES := $(RING_SOURCES) $(wildcard libmemsc/api/*.c libmemsc/api/*/*.c)
LIBMEMSC_SONAME := libmemsc.so.1
# Vectorising stores of values that are in general registers only adds instructions.
LIBMEMSC_CFLAGS := $(CFLAGS_COMMON) -pthread -fPIC -fvisibility=hidden \
	-fno-semantic-interposition -fno-tree-slp-vectorize -Ilibmemsc/ring -Ilibmemsc/api

# glibc turns a program's shadow stack off if any object lacks the mark. The linker has to be told as
# well, since Debian 12's start files lack it.
ifndef ARM64
LIBMEMSC_CFLAGS += -fcf-protection=return
LIBMEMSC_LDFLAGS := -Wl,-z,shstk
endif

# Its traps go to the client of a service domain, if there is one; see divert.h.
LIBMEMSC_CFLAGS += -DMEMSC_DIVERTIBLE

TIDY_CFLAGS += -Ilibmemsc/ring -Ilibmemsc/api

COPIED_HEADERS := $(patsubst include/public/%,$(BUILD)/include/%,$(wildcard include/public/*.h))
TYPED_HEADER := $(BUILD)/include/memsc_typed.h
PUBLIC_HEADERS := $(COPIED_HEADERS) $(TYPED_HEADER)

ALL += $(PUBLIC_HEADERS) $(BUILD)/lib/libmemsc.a $(BUILD)/lib/libmemsc.so \
	$(call with,musl,$(BUILD)/musl/lib/libmemsc.a)

# $(call libmemsc_objects,FLAVOUR)
libmemsc_objects = $(LIBMEMSC_SOURCES:libmemsc/%.c=$(BUILD)/obj/libmemsc-$(1)/%.o)

# $(call libmemsc_archive,FLAVOUR,ARCHIVE,COMPILER AND FLAGS,MORE PREREQUISITES)
define libmemsc_archive
$(call libmemsc_objects,$(1)): $(BUILD)/obj/libmemsc-$(1)/%.o: libmemsc/%.c $(4) | $(CALLS_HEADER)
	$$(call step,CC)
	$$(Q)$(3) $$(LIBMEMSC_CFLAGS) -c -o $$@ $$<

$(2): $(call libmemsc_objects,$(1))
	$$(call step,AR)
	$$(Q)rm -f $$@ && $$(AR) rcs $$@ $$^

-include $(patsubst %.o,%.d,$(call libmemsc_objects,$(1)))
endef

$(eval $(call libmemsc_archive,glibc,$(BUILD)/lib/libmemsc.a,$(CC)))
# For memsc-gcc -lmemsc.
$(eval $(call libmemsc_archive,musl,$(BUILD)/musl/lib/libmemsc.a,$(BUILD)/bin/memsc-gcc, \
	$(BUILD)/bin/memsc-gcc))

# Never unloaded: its threads, signal handler and thread-exit hook would outlive its code.
$(BUILD)/lib/$(LIBMEMSC_SONAME): $(call libmemsc_objects,glibc) libmemsc/api/libmemsc.map
	$(call step,LD)
	$(Q)$(CC) -shared -pthread -o $@ $(filter %.o,$^) -Wl,-soname,$(@F),-z,defs,-z,nodelete \
		$(LIBMEMSC_LDFLAGS) -Wl,-Bsymbolic-functions,--version-script=libmemsc/api/libmemsc.map

$(BUILD)/lib/libmemsc.so: $(BUILD)/lib/$(LIBMEMSC_SONAME)
	$(call step,LN)
	$(Q)ln -sf $(<F) $@

$(COPIED_HEADERS): $(BUILD)/include/%: include/public/%
	$(call step,COPY)
	$(Q)cp $< $@

$(TYPED_HEADER): include/internal/calls.tbl scripts/gen-calls
	$(call step,GEN)
	$(Q)scripts/gen-calls typed $< >$@
