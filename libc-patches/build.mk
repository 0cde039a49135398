# SPDX-License-Identifier: MIT
#
# libmemsc/build.mk sets MUSL_OVERLAY, the files that are added to musl as
# src/memsc/, and may set MUSL_OVERLAY_CFLAGS for them.
#
# A program that depends on one of the two compilers is relinked when that
# compiler's C library changes.

MEMSC_GCC := $(BUILD)/bin/memsc-gcc
MUSL_STOCK_GCC := $(BUILD)/musl-stock/bin/musl-gcc
MUSL_LOADER := $(BUILD)/musl/lib/libc.so
BUSYBOX := $(BUILD)/busybox/busybox

ALL += $(call with,musl,$(MEMSC_GCC))

export MUSL_CC ?= gcc
MUSL_RECIPE := scripts/build-musl libc-patches/gcc.specs

$(MUSL_SOURCE).origin:
	$(call step,FETCH)
	$(Q)scripts/musl-source $(MUSL_SOURCE)

$(BUILD)/musl-stock/lib/libc.so: $(MUSL_RECIPE)
	$(call step,MUSL)
	$(Q)scripts/build-musl stock $(BUILD)/musl-stock $(JOBS)
	@touch $@

# The directory and libmemsc/build.mk stand for the lists of files.
$(MUSL_LOADER): $(MUSL_RECIPE) libc-patches/musl.mk libc-patches $(MUSL_OVERLAY) $(MUSL_SOURCE).origin \
		$(wildcard libc-patches/series libc-patches/*.patch libmemsc/build.mk)
	$(call step,MUSL)
	$(Q)MUSL_SOURCE=$(MUSL_SOURCE) OVERLAY='$(MUSL_OVERLAY)' OVERLAY_CFLAGS='$(MUSL_OVERLAY_CFLAGS)' \
		scripts/build-musl patched $(BUILD)/musl $(JOBS) MEMSC_WERROR=$(WERROR)
	@touch $@

$(BUILD)/musl/lib/ld-musl-x86_64.so.1 $(BUILD)/musl/lib/libc.a: $(MUSL_LOADER) ;

# $(call gcc_wrapper,TREE): TREE is relative to the parent of the wrapper's bin/.
gcc_wrapper = sed 's|@TREE@|$(1)|; s|@CC@|$(MUSL_CC)|; s| @FLAGS@|$(MUSL_CC_FLAGS:%= %)|' \
	$< >$@.new && chmod +x $@.new && mv $@.new $@

$(MEMSC_GCC): libc-patches/memsc-gcc.in $(MUSL_LOADER)
	$(call step,GEN)
	$(Q)$(call gcc_wrapper,/musl)

$(MUSL_STOCK_GCC): libc-patches/memsc-gcc.in $(BUILD)/musl-stock/lib/libc.so
	$(call step,GEN)
	$(Q)$(call gcc_wrapper,)

$(BUSYBOX): scripts/build-busybox $(MUSL_STOCK_GCC)
	$(call step,BUSYBOX)
	$(Q)scripts/build-busybox $(MUSL_STOCK_GCC) $@ $(JOBS)

# What clang-tidy needs for the files that are compiled only inside musl.
.PHONY: tidy-musl-flags
tidy-musl-flags: $(MUSL_LOADER)
	@echo -std=gnu11 -nostdinc -ffreestanding -D_GNU_SOURCE -D_XOPEN_SOURCE=700 \
		$(addprefix -I,$(sort $(dir $(MUSL_OVERLAY)))) $(MUSL_OVERLAY_CFLAGS) \
		$(addprefix -isystem$(BUILD)/musl-obj/,arch/x86_64 arch/generic obj/src/internal \
			src/include src/internal obj/include include uapi)
