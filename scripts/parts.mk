# SPDX-License-Identifier: MIT
# What the build needs, and the optional parts that it leaves out on this machine.

NAME_gcc := gcc (or the compiler that CC names)
NAME_glibc := the headers of glibc and Linux (libc6-dev, glibc-devel)
NAME_jansson := Jansson (libjansson-dev, jansson-devel)
NAME_python3 := python3
NAME_clang := clang
NAME_libbpf := libbpf 1.0 or later (libbpf-dev, libbpf-devel)
NAME_liburing := liburing 2.3 or later (liburing-dev, liburing-devel)
NAME_libuv := libuv (libuv1-dev, libuv-devel)
NAME_lowdown := lowdown
NAME_musl-source := the source of musl (make MUSL_TARBALL=musl-1.2.5.tar.gz)
NAME_patch := patch
NAME_static-c := libc.a (libc6-dev, glibc-static)
NAME_static-jansson := libjansson.a (libjansson-dev)
NAME_tomllib := Python 3.11 or later as /usr/bin/python3
NAME_zydis := Zydis 4 (libzydis-dev, zydis-devel)

REQUIRED := gcc glibc jansson python3

# $(call define_part,PART,NEEDS,WHAT IS LOST WITHOUT IT)
define_part = $(eval PARTS += $(1))$(eval NEEDS_$(1) := $(2))$(eval LOSS_$(1) := $(strip $(3)))
PARTS :=
$(call define_part,musl,musl-source patch,memsc-gcc and the patched musl)
$(call define_part,planner,zydis,memsc-plan and the rewriting of glibc)
$(call define_part,programs,clang libbpf,memsc prog and the eBPF examples)
$(call define_part,bench,liburing,memsc bench)
$(call define_part,services,static-c,the drop-ins for systemd services)
$(call define_part,static,static-c static-jansson,a command that starts in any container)
$(call define_part,domains,static-c tomllib zydis,service domains)
$(call define_part,man,lowdown tomllib,the man pages)
$(call define_part,libuv,libuv,the example for libuv)

comma := ,
UNWANTED := $(subst $(comma), ,$(WITHOUT)) $(if $(ARM64),planner domains)
ifneq ($(filter-out $(PARTS),$(UNWANTED)),)
$(error WITHOUT names '$(filter-out $(PARTS),$(UNWANTED))', but the parts are: $(strip $(PARTS)))
endif

MISSING := $(shell scripts/find-missing $(CC))

# $(call names,NEEDS): those that are missing, for a message.
names = $(subst @,,$(subst @ , and ,$(foreach need,$(filter $(MISSING),$(1)),$(NAME_$(need))@)))
BUILDS_ALL := $(filter all install,$(or $(MAKECMDGOALS),all))

ifneq ($(and $(BUILDS_ALL),$(filter $(REQUIRED),$(MISSING))),)
$(error the build needs $(call names,$(REQUIRED)). On Debian, 'make deps-build' installs what it can use)
endif

# Whether there is source for musl is known only once it is here. A tarball that is named must work.
MUSL_SOURCE := $(BUILD)/musl-source
ifneq ($(if $(DRY_RUN)$(filter musl,$(UNWANTED)),,$(BUILDS_ALL)$(MUSL_TARBALL)),)
MISSING += $(shell scripts/musl-source $(MUSL_SOURCE) '$(subst ','\'',$(MUSL_TARBALL))' || \
	echo musl-source)
ifneq ($(and $(MUSL_TARBALL),$(filter musl-source,$(MISSING))),)
$(error cannot use MUSL_TARBALL)
endif
endif

LEFT_OUT := $(foreach part,$(PARTS), \
	$(if $(filter $(part),$(UNWANTED))$(filter $(MISSING),$(NEEDS_$(part))),$(part)))

# $(call with,PART,TEXT): TEXT, unless the part is left out.
with = $(if $(filter $(1),$(LEFT_OUT)),,$(2))

# A recipe that says what was left out, and why.
define report_left_out
@$(foreach part,$(filter-out $(UNWANTED),$(LEFT_OUT)), \
	echo 'note: left out $(LOSS_$(part)), for want of $(call names,$(NEEDS_$(part)))' >&2;) :
endef
