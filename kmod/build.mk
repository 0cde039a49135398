# SPDX-License-Identifier: GPL-2.0

GUEST_KERNELS := 6.1 6.12 6.1-generic 6.12-generic rt latest debug
KDIR ?= /lib/modules/$(shell uname -r)/build

# The directory is listed so that removing a file also counts as a change.
KMOD_INPUTS := Kbuild kmod $(wildcard kmod/*/ kmod/*.[ch] kmod/*/*.[ch] include/*/*.h) \
	kmod/compat/probe.sh $(BUILD)/gen/memsc_calls.h

KBUILD_OPTIONS = $(JOBS) $(if $(Q),-s,V=1)

# Counters that lost an update would make gcov's sums negative.
KBUILD_FLAGS_debug := GCOV_PROFILE=y KCFLAGS=-fprofile-update=atomic

# $(call kbuild,HEADERS,DIRECTORY,FLAGS)
kbuild = scripts/build-module $(1) $(2)/memsc.ko 'Kbuild kmod include' $(KBUILD_OPTIONS) \
	MEMSC_GEN=$(MEMSC_BUILD)/gen $(3)

.PHONY: module $(GUEST_KERNELS:%=module-%)

$(GUEST_KERNELS:%=module-%): module-%: $(BUILD)/kmod/%/memsc.ko
	@:

$(GUEST_KERNELS:%=$(BUILD)/kmod/%/memsc.ko): $(BUILD)/kmod/%/memsc.ko: $(KMOD_INPUTS)
	$(call step,KBUILD)
	$(Q)kernel=$$(scripts/fetch kernel-$*$(KERNEL_SUFFIX)) && $(call kbuild,$$kernel/build,$(@D),\
		MEMSC_WERROR=-Werror $(KBUILD_FLAGS_$*))

KDIR_RELEASE = $(or $(shell cut -s -d'"' -f2 $(KDIR)/include/generated/utsrelease.h 2>/dev/null), \
	$(error no kernel headers in $(KDIR); install them, or set KDIR))

module: $(KMOD_INPUTS)
	@printf '  %-7s %s\n' KBUILD $(BUILD)/kmod/$(KDIR_RELEASE)/memsc.ko
	$(Q)$(call kbuild,$(KDIR),$(BUILD)/kmod/$(KDIR_RELEASE))

.PHONY: sparse
sparse: $(KMOD_INPUTS)
	$(Q)kernel=$$(scripts/fetch kernel-6.12) && \
		$(call kbuild,$$kernel/build,$(BUILD)/lint/sparse,C=2 CF=-Wsparse-error)
