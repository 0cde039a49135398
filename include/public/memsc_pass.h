/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a program and whoever runs it agree on. The module provides these functions as kfuncs, and
 * libmemsc as ordinary ones. Programs use them through memsc_prog.h, which says what they do.
 */
#ifndef MEMSC_PASS_H
#define MEMSC_PASS_H

#include <linux/types.h>

#define MEMSC_PROG_ARGS 8

/* The budgets of a pass. A program that names none gets the default. */
#define MEMSC_PROG_DEFAULT_CALLS 65536
#define MEMSC_PROG_MAX_CALLS 1048576
#define MEMSC_PROG_DEFAULT_CPU_MS 1000
#define MEMSC_PROG_MAX_CPU_MS 10000
#define MEMSC_PROG_MAX_PACKETS 64

#define MEMSC_PROG_MAX_AREA (1 << 26)
#define MEMSC_PROG_MAX_VIEW 4096
#define MEMSC_PROG_MAX_WAITS 4
#define MEMSC_PROG_MAX_PACKET 65535
#define MEMSC_PROG_MAX_INSNS 16384

/* The module opens no program whose name starts otherwise. */
#define MEMSC_PROG_PREFIX "memsc_"
#define MEMSC_PROG_SECTION "memsc"

/* The start of an area. The process fills it before a run. */
struct memsc_area_head {
	__s64 args[MEMSC_PROG_ARGS];
	__s64 result; /* of the last pass */
	__u64 passes; /* that this run has begun */
	__u64 address; /* of this head, in the process */
	__u64 reserved[5];
};

struct memsc_pass_args {
	__s64 args[6];
};

#ifndef MEMSC_KFUNC
#define MEMSC_KFUNC
#endif

/* The verifier takes the size of the result from an argument called rdwr_buf_size. */
MEMSC_KFUNC __u8 *memsc_pass_begin(const int rdwr_buf_size, __u32 version, __u32 calls,
				   __u32 cpu_ms);
MEMSC_KFUNC __u8 *memsc_pass_view(__u64 start, __u64 room, __u64 offset, const int rdwr_buf_size);
/* Whether a loop may go round again. @expired says that the kernel's own limit has ended it. */
MEMSC_KFUNC long memsc_pass_loop(long expired);
MEMSC_KFUNC long memsc_pass_opaque(long value);
MEMSC_KFUNC long memsc_pass_call(long nr, struct memsc_pass_args *args);
MEMSC_KFUNC long memsc_pass_copy(long to, long from, long size);
MEMSC_KFUNC long memsc_pass_restart(long fd, long events);

MEMSC_KFUNC long memsc_pass_allocate(long size);
MEMSC_KFUNC long memsc_pass_receive(long fd, long peer);
MEMSC_KFUNC long memsc_pass_size(long packet);
MEMSC_KFUNC long memsc_pass_read(long packet, long offset, long to, long size);
MEMSC_KFUNC long memsc_pass_write(long packet, long offset, long from, long size);
MEMSC_KFUNC long memsc_pass_trim(long packet, long offset, long size);
MEMSC_KFUNC long memsc_pass_resize(long packet, long size);
MEMSC_KFUNC long memsc_pass_send(long fd, long packet, long peer, long peer_size);
MEMSC_KFUNC long memsc_pass_free(long packet);

#endif
