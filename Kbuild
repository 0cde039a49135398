# SPDX-License-Identifier: GPL-2.0

# Where the generated table of calls is.
MEMSC_GEN ?= $(src)/build/gen

memsc_objects = $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/$(1)/*.c)))

obj-m := memsc.o memsc_prog.o
memsc-y := kmod/main.o $(foreach folder,compat core call ring pool wait stream workers sends meter device, \
	$(call memsc_objects,kmod/$(folder)))

ccflags-y := -I$(src)/kmod $(addprefix -I$(src)/include/,uapi public internal) -I$(MEMSC_GEN)
ccflags-y += '-Dpr_fmt(text)=KBUILD_MODNAME ": " text'
memsc_probes := $(shell sh $(src)/kmod/compat/probe.sh $(srctree))
ccflags-y += $(memsc_probes) $(MEMSC_WERROR)
# Earlier kernels put the quotes around the namespace themselves.
memsc_quotes := $(filter -DCOMPAT_HAS_STRINGIFIED_NAMESPACE=1,$(memsc_probes))
ccflags-y += -DDEFAULT_SYMBOL_NAMESPACE=$(if $(memsc_quotes),MEMSC,'"MEMSC"')

# Programs need Linux 6.12, BTF for modules, and the BPF compiler. Elsewhere memsc_prog only refuses
# to load, for DKMS wants the same modules on every kernel.
memsc_recent := $(shell test $$(($(VERSION) * 1000 + $(PATCHLEVEL))) -ge 6012 && echo y)
ifeq ($(memsc_recent)$(CONFIG_DEBUG_INFO_BTF_MODULES)$(CONFIG_BPF_JIT),yyy)
ccflags-y += -DCONFIG_MEMSC_PROGRAMS
memsc-y += kmod/exports.o
memsc_prog-y := $(call memsc_objects,kmod/prog)
else
memsc_prog-y := kmod/prog/main.o
endif
