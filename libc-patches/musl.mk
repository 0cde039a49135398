# SPDX-License-Identifier: MIT
# Read after musl's own Makefile when the patched tree is built.

CFLAGS += -Isrc/memsc -isystem uapi

# A false alarm in musl's own code.
obj/src/unistd/getcwd.%: CFLAGS += -Wno-return-local-addr

# musl tracks only a few of its headers, and none of the overlay's.
CFLAGS += -MMD -MP -MF $@.d
-include $(wildcard $(LOBJS:=.d) $(LDSO_OBJS:=.d) $(CRT_OBJS:=.d))

# The glue runs before there is a thread pointer, and so a canary. musl's own
# headers have the two habits that are let off.
obj/src/memsc/%: CFLAGS += -std=gnu11 -O2 -D_GNU_SOURCE -fno-stack-protector \
	-DMEMSC_CLOCK_GETTIME=__clock_gettime -freorder-blocks-algorithm=stc -ftree-ch \
	-Wall -Wextra $(MEMSC_WERROR) -Wno-unused-parameter -Wno-unused-value $(OVERLAY_CFLAGS)
# There the kernel spells some numbers otherwise, which only a system header may redefine.
ifeq ($(ARCH),aarch64)
obj/src/memsc/%.o obj/src/memsc/%.lo: CFLAGS += -include sys/syscall.h
endif
$(filter obj/src/memsc/%,$(LOBJS)): overlay-cflags

lib/libc.a lib/libc.so: file-list
