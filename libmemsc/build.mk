# SPDX-License-Identifier: MIT

CALLS_HEADER := $(BUILD)/gen/memsc_calls.h

$(CALLS_HEADER): include/calls.tbl scripts/gen-calls
	$(call step,GEN)
	$(Q)scripts/gen-calls header $< >$@

docs/calls.md: include/calls.tbl scripts/gen-calls
	$(call step,GEN)
	$(Q)scripts/gen-calls manual $< >$@

# The freestanding parts, which each of their users compiles in its own way.
RING_SOURCES := $(wildcard libmemsc/ring/*.c)
ROUTE_SOURCES := $(wildcard libmemsc/route/*.c)

MUSL_OVERLAY := $(wildcard libmemsc/ring/*.[ch] libmemsc/route/*.[ch] libmemsc/musl/*.[ch]) \
	$(if $(ARM64),,$(wildcard libmemsc/threads/*.[ch])) \
	include/memsc_abi.h include/memsc_sends_abi.h include/memsc_filter.h include/memsc_traits.h $(CALLS_HEADER)

-include libmemsc/api/build.mk libmemsc/preload/build.mk
