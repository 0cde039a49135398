# SPDX-License-Identifier: GPL-2.0

# Where the generated table of calls is.
MEMSC_GEN ?= $(src)/build/gen

obj-m := memsc.o
memsc-y := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/kmod/*.c)))

ccflags-y := -Werror -I$(src)/kmod -I$(src)/include -I$(MEMSC_GEN)
ccflags-y += '-Dpr_fmt(text)=KBUILD_MODNAME ": " text'
