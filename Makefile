# SPDX-License-Identifier: MIT
#
# One non-recursive build. Each directory's build.mk holds its rules and adds
# its products to ALL. Nothing is written outside $(BUILD) and the cache.

include scripts/check-checkout.mk

ifeq ($(ARCH),arm64)
include scripts/arm64.mk
endif

BUILD ?= build
export MEMSC_BUILD := $(abspath $(BUILD))

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

ifeq ($(origin CC),default)
CC := gcc
endif

# Warnings are errors where the project is tested. Another compiler's must not stop a user's build.
WERROR ?= $(if $(shell grep -Esx 'VERSION_CODENAME=(bookworm|trixie)' /etc/os-release),-Werror)
WERROR := $(WERROR)

CFLAGS_COMMON := -O2 -g -std=gnu11 -Wall -Wextra $(WERROR) -D_GNU_SOURCE -MMD -MP \
	-Iinclude/uapi -Iinclude/public -Iinclude/internal -Ilibmemsc/base -I$(BUILD)/gen

# For the builds of musl, busybox and the module: one job per CPU, unless the
# user has chosen a number.
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# A recipe starts with $(call step,LABEL), which announces the target and makes
# its directory, and puts $(Q) before each command.
ifeq ($(V),1)
Q :=
step = @mkdir -p $(@D)
else
Q := @
step = @mkdir -p $(@D) && printf '  %-7s %s\n' '$(1)' '$@'
endif

# Only these goals install packages. That happens as this file is read, so that
# they are there before any recipe of a parallel build runs.
PACKAGES_deps-build := build
PACKAGES_deb := build deb
PACKAGES_demo := build guest
PACKAGES_bench := build guest
PACKAGES_bench-domains := build guest
PACKAGES_targets := build guest
PACKAGES_report := build guest report
$(foreach goal,deps format lint test test-all,$(eval PACKAGES_$(goal) := build guest check))
PACKAGES := $(sort $(foreach goal,$(MAKECMDGOALS),$(PACKAGES_$(goal))))
DRY_RUN := $(findstring n,$(filter-out -%,$(firstword $(MAKEFLAGS))))
ifneq ($(if $(DRY_RUN),,$(PACKAGES)),)
ifneq ($(shell scripts/install-deps $(PACKAGES) && echo done),done)
$(error cannot install the packages that this needs)
endif
endif

include scripts/parts.mk

VERSION := $(shell cut -s -d'"' -f2 include/internal/memsc_version.h)

ALL :=

-include libmemsc/build.mk
-include $(addsuffix /build.mk,kmod libc-patches scripts tools domains bench examples man dist tests)

.PHONY: all deps deps-build clean help FORCE
all: $(ALL)
	$(report_left_out)

deps deps-build:
	@:

clean:
	$(Q)rm -rf $(BUILD)

help:
	@echo 'make                  the memsc command, libmemsc, the patched musl and memsc-gcc'
	@echo 'make install          install them in PREFIX (/usr/local), below DESTDIR'
	@echo 'make uninstall        remove them again'
	@echo 'make deb              Debian packages, in $(BUILD)/deb/'
	@echo 'make demo             run Redis in a guest, natively and under memsc'
	@echo 'make test             lint, then test on the host and on both guest kernels'
	@echo 'make test-all         the same, and the slow tests that CI leaves out'
	@echo 'make test-cores       the module'\''s and the API'\''s tests on 8 CPUs, 4 of them dedicated'
	@echo 'make test-latest      the guests'\'' tests on the newest kernel in Debian'\''s backports'
	@echo 'make test-debug       the same on a kernel with KASAN, lockdep and failing allocations'
	@echo 'make test-rt          the module'\''s tests on a kernel with PREEMPT_RT'
	@echo 'make fuzz             fuzz the module on that kernel for FUZZ_SECONDS (1800)'
	@echo 'make soak             load, kill and reload for SOAK_SECONDS (1800)'
	@echo 'make test-arm64       cross-build for arm64, and run the tests in such a guest'
	@echo 'make test-programs    compare real programs natively and under memsc; slow'
	@echo 'make test-packages    install the Debian packages in a guest, use and purge them; slow'
	@echo 'make bench            run the benchmarks in a lock-step guest'
	@echo 'make bench-domains    measure service domains, and fail if a target is missed'
	@echo 'make report           run them in several guests and here, and write docs/performance.md'
	@echo 'make targets          run them in those guests, and fail if a target is missed'
	@echo 'make module           the module for the running kernel, or for KDIR=HEADERS'
	@echo 'make module-6.1       the module for a guest kernel (also module-6.12)'
	@echo 'make deps             install the Debian packages that all of this needs'
	@echo 'make deps-build       install only those that make and make install can use'
	@echo 'make lint             check style and run the static analysers'
	@echo 'make format           reformat the C and Python sources'
	@echo 'make clean            remove $(BUILD)/'
	@echo
	@echo 'make, make install and make module install no packages. Goals that test, lint, package'
	@echo 'or start a guest first install those that they lack, with apt-get, through sudo if need be.'
	@echo
	@echo 'BUILD=DIR builds elsewhere. V=1 shows the commands. MUSL_TARBALL=FILE names musl'\''s source.'
	@echo 'WITHOUT=PART,... leaves out any of: $(strip $(PARTS))'
