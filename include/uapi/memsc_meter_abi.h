/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Meters, which split CPU time and perf events by the thread that they were spent for.
 * docs/abi.md explains the protocol; this file fixes the layout.
 */
#ifndef MEMSC_METER_ABI_H
#define MEMSC_METER_ABI_H

#include "memsc_abi.h"

#define MEMSC_METER_COLUMNS 8
/* A meter has room for this many rows, kernel threads and added events together. */
#define MEMSC_METER_ENTRIES 65536
#define MEMSC_METERS_PER_USER 8

enum memsc_work {
	MEMSC_WORK_OWN, /* the thread runs, or traps */
	MEMSC_WORK_CALL, /* a call from a ring, with the number @nr */
	MEMSC_WORK_SENDS, /* a dedicated core transmits the thread's deferred sends */
	MEMSC_WORK_SCHEDULER, /* a kernel thread of a scheduler, between the threads that it runs */
	MEMSC_WORK_WORKER_POLLING, /* the process's workers, outside any call */
	MEMSC_WORK_SENDER_POLLING, /* dedicated cores look for the process's deferred sends */
	MEMSC_WORK_OVERFLOW, /* any work for which the meter had no room */
};

struct memsc_meter_row {
	__s32 pid; /* in the pid namespace of the meter's maker */
	__s32 tid; /* as the program knows it; 0 for polling */
	__u16 work; /* enum memsc_work */
	__u16 nr;
	__u32 reserved;
	char name[16];
	__u64 calls; /* that have ended, or sends */
	__u64 ns;
	__u64 events[MEMSC_METER_COLUMNS];
};

/* In place of a column: the meter follows each thread that has the event, or has inherited it. */
#define MEMSC_METER_FOLLOW (~0U)

struct memsc_meter_event {
	__s32 fd; /* from perf_event_open(), on a thread */
	__u32 column; /* in struct memsc_meter_row's @events */
};

struct memsc_meter_rows {
	__u64 address;
	__u32 room; /* in rows; MEMSC_METER_ENTRIES is always enough */
	__u32 reserved;
};

/* Says which of the program's threads a scheduler's kernel thread runs from now on. */
struct memsc_label {
	__s32 carrier; /* 0 for the caller; another thread takes a label only if it has had none */
	__s32 tid; /* 0 for none */
	char name[16];
};

/* On the device: returns a meter's descriptor. EMFILE also past MEMSC_METERS_PER_USER. */
#define MEMSC_IOC_OPEN_METER _IO(MEMSC_IOC_MAGIC, 32)
/* On the device: returns the number of meters that follow the carrier. */
#define MEMSC_IOC_LABEL _IOW(MEMSC_IOC_MAGIC, 33, struct memsc_label)
/* On a meter. The event counts for as long as its descriptor is open. */
#define MEMSC_IOC_METER_ADD _IOW(MEMSC_IOC_MAGIC, 34, struct memsc_meter_event)
/*
 * On a meter, with the id of a process that the caller may inspect: sets @metered to 1 in its rings
 * with MEMSC_RING_LABELS whose owners the meter follows. That ends an owner's futex wait on the word.
 */
#define MEMSC_IOC_METER_ANNOUNCE _IO(MEMSC_IOC_MAGIC, 35)
/* On a meter: stores its rows, even idle ones, and returns their number. Their counts restart from 0. */
#define MEMSC_IOC_METER_READ _IOW(MEMSC_IOC_MAGIC, 36, struct memsc_meter_rows)

#endif
