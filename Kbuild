# SPDX-License-Identifier: GPL-2.0

# Where the generated table of calls is.
MEMSC_GEN ?= $(src)/build/gen

obj-m := memsc.o
memsc_objects = $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/$(1)/*.c)))
memsc-y := kmod/main.o $(foreach folder,compat core call ring pool wait stream workers sends device, \
	$(call memsc_objects,kmod/$(folder)))

ccflags-y := -Werror -I$(src)/kmod $(addprefix -I$(src)/include/,uapi public internal) -I$(MEMSC_GEN)
ccflags-y += '-Dpr_fmt(text)=KBUILD_MODNAME ": " text'

# Programs need Linux 6.12, BTF for modules, and the BPF compiler.
memsc_recent := $(shell test $$(($(VERSION) * 1000 + $(PATCHLEVEL))) -ge 6012 && echo y)
ifeq ($(memsc_recent)$(CONFIG_DEBUG_INFO_BTF_MODULES)$(CONFIG_BPF_JIT)$(CONFIG_INET),yyyy)
memsc-y += $(call memsc_objects,kmod/prog)
ccflags-y += -DCONFIG_MEMSC_PROGRAMS
endif
