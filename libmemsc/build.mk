# SPDX-License-Identifier: MIT

CALLS_HEADER := $(BUILD)/gen/memsc_calls.h

$(CALLS_HEADER): include/internal/calls.tbl scripts/gen-calls
	$(call step,GEN)
	$(Q)scripts/gen-calls header $< >$@

docs/calls.md: include/internal/calls.tbl scripts/gen-calls
	$(call step,GEN)
	$(Q)scripts/gen-calls manual $< >$@

# The freestanding parts, which each of their users compiles in its own way.
RING_SOURCES := $(wildcard libmemsc/ring/*.c)
ROUTE_SOURCES := $(wildcard libmemsc/route/*.c)

MUSL_OVERLAY := $(wildcard libmemsc/ring/*.[ch] libmemsc/route/*.[ch] libmemsc/musl/*.[ch]) \
	$(if $(ARM64),,$(wildcard libmemsc/threads/*.[ch])) \
	$(wildcard include/uapi/*.h libmemsc/base/*.h) \
	$(addprefix include/internal/memsc_,filter.h traits.h) \
	$(CALLS_HEADER)

-include libmemsc/api/build.mk libmemsc/preload/build.mk
