/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface between the memsc module and user space. docs/abi.md explains
 * the protocols; this file fixes the layout. Reserved fields and unknown flags
 * must be zero.
 */
#ifndef MEMSC_ABI_H
#define MEMSC_ABI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define MEMSC_DEVICE "/dev/memsc"

/* Changes only when old programs would break. Additions get a feature bit. */
#define MEMSC_ABI_VERSION 1

#define MEMSC_FEATURE_UNORDERED (1U << 0)
#define MEMSC_FEATURE_CHAINS (1U << 1)
#define MEMSC_FEATURE_DEADLINES (1U << 2)
#define MEMSC_FEATURE_SHARED (1U << 3) /* shared rings, and batch rings */
#define MEMSC_FEATURE_ADAPTIVE (1U << 4) /* MEMSC_RING_ADAPTIVE */
#define MEMSC_FEATURE_KEYS (1U << 5) /* MEMSC_ENTRY_KEYS() */
#define MEMSC_FEATURE_HANDOVER (1U << 6) /* MEMSC_IOC_RELEASE and MEMSC_IOC_ACQUIRE */
#define MEMSC_FEATURE_COMPARE (1U << 7) /* MEMSC_IOC_COMPARE */
/* Calls that the owner's seccomp filters plainly allow are served. */
#define MEMSC_FEATURE_SECCOMP (1U << 8)
#define MEMSC_FEATURE_STAT (1U << 9)
#define MEMSC_FEATURE_PROGRAMS (1U << 10) /* if not, struct memsc_info says why */
#define MEMSC_FEATURE_SENDS (1U << 11) /* see memsc_sends_abi.h */
#define MEMSC_FEATURE_MAKE_ROOM (1U << 12)
#define MEMSC_FEATURE_TRIGGER (1U << 13) /* the trigger pages, and struct memsc_control's @id */
#define MEMSC_FEATURE_SIGNALS (1U << 14) /* MEMSC_RING_SIGNALS */
#define MEMSC_FEATURE_SHOTS (1U << 15) /* MEMSC_ENTRY_SHOT */
#define MEMSC_FEATURE_AFTER (1U << 16) /* MEMSC_ENTRY_AFTER */
#define MEMSC_FEATURE_METERS (1U << 17) /* see memsc_meter_abi.h; MEMSC_RING_LABELS */

#define MEMSC_MAX_SLOTS 65536
#define MEMSC_MAX_CHAIN 16
/* A poll of more descriptors than this holds a worker, or on a shared ring bounces. */
#define MEMSC_MAX_POLLED 64
/* The limits of MEMSC_ENTRY_SHOT. */
#define MEMSC_POOL_BUFFERS 16384
#define MEMSC_MAX_ACCEPTED 32

/*
 * The life of an entry. The owner may write a POSTED entry's @cancel byte and
 * nothing else; in every other state the whole entry is the owner's.
 *
 *               owner                 kernel
 *   any other ---------> POSTED --+--> DONE       it ran; @result is its value
 *     state                       +--> SIGNALLED  the same, and a signal is now
 *                                 |               pending for the owner
 *                                 +--> BOUNCED    it did not run; @result is
 *                                 |               an enum memsc_bounce
 *                                 +--> CANCELED   it had no effect; @result is
 *                                                 an enum memsc_canceled
 *
 * Each arrow is a release store, and is read with an acquire load. There is no
 * "running" state: a call moves its cache line there and back once.
 */
enum memsc_state {
	MEMSC_FREE,
	MEMSC_POSTED,
	MEMSC_DONE,
	MEMSC_SIGNALLED,
	MEMSC_BOUNCED,
	MEMSC_CANCELED,
	/* The kernel treats this and higher values as it does MEMSC_FREE. */
	MEMSC_STATE_USER = 128,
};

enum memsc_bounce {
	MEMSC_BOUNCE_INVALID = 1, /* bad flags, slot number or chain */
	MEMSC_BOUNCE_CALL, /* the table, or the operator, does not allow the call */
	MEMSC_BOUNCE_CONTEXT, /* the owner no longer matches the worker */
	MEMSC_BOUNCE_SECCOMP, /* a filter does not plainly allow the call */
	MEMSC_BOUNCE_TRACED, /* ptrace or syscall user dispatch */
	MEMSC_BOUNCE_AUDIT,
	MEMSC_BOUNCE_PKEYS, /* the process has protection keys, and the entry names no rights */
	MEMSC_BOUNCE_FILE, /* the file or path depends on who calls */
	MEMSC_BOUNCE_WOULD_BLOCK, /* see MEMSC_ENTRY_NOWAIT */
	MEMSC_BOUNCE_CROWDED, /* see MEMSC_ENTER_IF_SPARE */
	MEMSC_BOUNCE_NO_WORKER, /* out of threads or memory */
	MEMSC_BOUNCE_DISABLED, /* the operator has switched forwarding off */
	MEMSC_BOUNCE_QUOTA, /* the process has RLIMIT_CPU, or for sends a CPU quota */
	MEMSC_BOUNCE_NO_GAIN, /* only from MEMSC_IOC_GRANT: deferring has lately not paid */
	MEMSC_BOUNCE_AFTER, /* see MEMSC_ENTRY_AFTER */
	MEMSC_BOUNCE_CLOSES, /* only from MEMSC_IOC_GRANT: see @holder in struct memsc_channel */
	/* Later modules may use the values up to here. Trap on all of them. */
	MEMSC_BOUNCE_LIMIT = 32,
};

enum memsc_canceled {
	MEMSC_CANCELED_EARLY, /* as if the call had never been made */
	MEMSC_CANCELED_RESTARTABLE, /* woken; a trap would obey SA_RESTART */
	MEMSC_CANCELED_INTERRUPTED, /* woken; a trap would give EINTR */
	MEMSC_CANCELED_DEADLINE,
	MEMSC_CANCELED_CHAIN, /* an earlier step failed */
	MEMSC_CANCELED_NO_BUFFER, /* see MEMSC_ENTRY_SHOT */
};

/* Argument n is the index of an earlier step, whose result replaces it. */
#define MEMSC_ENTRY_REF(n) (1U << (n))
#define MEMSC_ENTRY_REFS 0x3fU
/* The entry at @next is the following step of this chain. */
#define MEMSC_ENTRY_LINK (1U << 6)
/* Run even after a failure or a cancel, unless it refers to a failed step. */
#define MEMSC_ENTRY_CLEANUP (1U << 7)
/* On a chain's first entry or a lone one: cancel at @deadline. */
#define MEMSC_ENTRY_DEADLINE (1U << 8)
/* Bounce unless calls.tbl lists the call as transparent. */
#define MEMSC_ENTRY_TRANSPARENT (1U << 9)
/* Bounce if the call's pipe or socket is not ready, or it may wait for a lock or a peer. */
#define MEMSC_ENTRY_NOWAIT (1U << 10)
/* With n from 1, the call has the rights in struct memsc_control's @keys[n - 1]. */
#define MEMSC_ENTRY_KEYS(n) ((n) << 11)
#define MEMSC_KEY_SETS 7
#define MEMSC_ENTRY_KEYS_MASK MEMSC_ENTRY_KEYS(7U)
/*
 * One round of a multishot call, which waits even on a non-blocking socket. It is one of:
 *
 *   recvfrom(fd, pool, size, 0 or MSG_DONTWAIT, 0, count): when there is data, takes one of the first
 *   count bits of struct memsc_control's @buffers, and receives into that buffer of the pool. With a
 *   positive result its number replaces the last argument. Otherwise the bit is put back.
 *
 *   accept4(fd, 0, 0, flags, array, count): stores up to count new descriptors in the array of int,
 *   and gives their number.
 */
#define MEMSC_ENTRY_SHOT (1U << 14)
/*
 * Starts when the unordered call in slot @after has ended, and bounces if that has, even if it is
 * canceled. An owner that makes a bounced call keeps its state at BOUNCED, or from MEMSC_STATE_USER
 * up, until it has ended. Neither this flag nor the last goes with any other but the keys.
 */
#define MEMSC_ENTRY_AFTER (1U << 15)

#define MEMSC_ORDERED_FLAGS (MEMSC_ENTRY_TRANSPARENT | MEMSC_ENTRY_NOWAIT | MEMSC_ENTRY_KEYS_MASK)
#define MEMSC_UNORDERED_FLAGS                                                               \
	(MEMSC_ENTRY_REFS | MEMSC_ENTRY_LINK | MEMSC_ENTRY_CLEANUP | MEMSC_ENTRY_DEADLINE | \
	 MEMSC_ENTRY_KEYS_MASK)

/* Numbers from here up are kept for work that is not a system call. */
#define MEMSC_NR_RESERVED 0xff00
/*
 * Unordered only: runs the program whose descriptor is the first argument. The
 * others are ignored. BOUNCED says that the next pass has not been made, and
 * CANCELED that none has. A run that is stopped later is DONE, with -EINTR.
 */
#define MEMSC_NR_RUN MEMSC_NR_RESERVED

struct memsc_entry {
	__u8 state;
	__u8 cancel; /* nonzero: do not start this call */
	__u16 flags;
	__u16 nr;
	__u16 next; /* the slot in which this stream goes on */
	__u64 args[6];
	union {
		__u64 deadline; /* in: CLOCK_MONOTONIC, in nanoseconds */
		__u64 after; /* in: see MEMSC_ENTRY_AFTER */
		__s32 label; /* in: see MEMSC_RING_LABELS */
		__s64 result; /* out */
	};
};

/*
 * A ring carries one or two streams of entries, each a list through @next that
 * starts in the slot with the stream's number.
 *
 * Ordered entries run one after the other. The stream stays at a bounced entry
 * until the owner posts in that slot again; to step over it, post it with
 * @cancel set.
 *
 * Unordered entries start in order and end in any order. Each one's end sets
 * its bit in the ring's completion map. A chain is posted last entry first,
 * and ends first entry last; only that entry is announced. When a step
 * bounces, the steps after it bounce too. Broken links, or too many, bounce the
 * first entry alone, and the stream stays there.
 */
enum memsc_stream_id {
	MEMSC_ORDERED,
	MEMSC_UNORDERED,
	MEMSC_STREAMS,
};

/* Nobody polls this ring: after posting, announce it on its board. */
#define MEMSC_NEED_ANNOUNCE (1U << 0)
/* The ring has no workers that fit its owner: after posting, enter. */
#define MEMSC_NEED_ENTER (1U << 1)
/* Only with one of the above: a worker still has the ring, and may yet start an ordered entry. */
#define MEMSC_NEED_HELD (1U << 2)

#define MEMSC_DONE_WORDS (MEMSC_MAX_SLOTS / 64)

/* The start of a ring's mapping. Each group of fields has its cache line. */
struct memsc_control {
	/* Written by the kernel, and rarely. */
	__u32 needs; /* MEMSC_NEED_* */
	__u16 board; /* which board; changes only in MEMSC_IOC_ENTER, or under NEED_ENTER */
	__u16 bit; /* the ring's bit on that board; changes when @board can */
	__u32 spins; /* pauses (arm64: isb) worth spending on a wait; 0 on a shared core */
	__s32 core; /* the workers' dedicated core, or -1; changes when @board can */
	__u32 gap_us; /* calls further apart get no polling; 0 unless the ring adapts */
	__u32 id; /* the ring's; 0 in a process that CRIU has restored, where it is dead */
	__u32 cores; /* on which the workers may run unordered calls; changes when @board can */
	__u32 metered; /* see MEMSC_IOC_METER_ANNOUNCE; the owner may write it too */
	__u32 needs_keys; /* once nonzero, stays so: entries must have MEMSC_ENTRY_KEYS() */
	/* Written by the owner, and rarely: values of x86's PKRU register. */
	__u32 keys[MEMSC_KEY_SETS];

	/* The owner sets it; the kernel clears it and signals the eventfd. */
	__u32 notify;
	/* On a shared ring, MEMSC_IOC_ENTER sleeps only while this equals its @slot. */
	__u32 wakes;
	__u32 reserved1[14];

	__u64 served[MEMSC_STREAMS]; /* calls that workers have run */
	/*
	 * Calls and chains taken off the unordered stream. A call never runs if
	 * its @cancel was set before a load of this that does not yet count it.
	 */
	__u64 taken;
	__u32 runnable; /* a batch ring has calls that can go on: enter */
	__u32 reserved2[9];

	/* Bit n: word n of the completion map may be nonzero. */
	__u64 done_summary[MEMSC_DONE_WORDS / 64];

	/* Bit n: buffer n is free for MEMSC_ENTRY_SHOT. Both sides change it atomically. */
	__u64 buffers[MEMSC_POOL_BUFFERS / 64];
};

#define MEMSC_BOARDS 16
#define MEMSC_BOARD_WORDS 24
#define MEMSC_BOARD_RINGS (MEMSC_BOARD_WORDS * 64)

/* A bitmap of the rings that have new entries but are not polled, for one pool of workers. */
struct memsc_board {
	__u64 summary; /* bit n: @rings[n] may be nonzero */
	__u32 doorbell; /* nobody watches this board: enter */
	__u32 reserved[13];
	__u64 rings[MEMSC_BOARD_WORDS];
};

/* The calling thread may use one CPU, and its workers would get no other. */
#define MEMSC_INFO_ONE_CPU (1U << 0)
/* Its cpuset has no dedicated core. */
#define MEMSC_INFO_NO_CORE (1U << 1)
/* Its cgroup, or one above that, has a CPU quota of less than the whole machine. */
#define MEMSC_INFO_CPU_QUOTA (1U << 2)

enum memsc_programs_off {
	MEMSC_PROGRAMS_OLD_KERNEL = 1,
	MEMSC_PROGRAMS_NO_BTF, /* or no BPF compiler */
	MEMSC_PROGRAMS_SWITCHED_OFF,
};

struct memsc_info {
	__u32 abi_version;
	__u32 features;
	__u32 max_workers; /* in each pool */
	__u32 flags; /* MEMSC_INFO_* */
	__u32 programs_off; /* an enum memsc_programs_off, or 0 */
	__u32 reserved[11];
	__u64 cpus[16]; /* the dedicated cores among the first 1,024 */
};

/* The ring has the unordered stream and a completion map, and can grow. */
#define MEMSC_RING_UNORDERED (1U << 0)
/* The scanner never stops watching, so the owner never rings the doorbell. */
#define MEMSC_RING_WATCHED (1U << 1)
/*
 * With MEMSC_RING_UNORDERED: there is no ordered stream, and every thread of
 * the process may name the ring. No signal is sent for a call: SIGNALLED says
 * that it raised SIGXFSZ, if its result is -EFBIG, or else SIGPIPE.
 */
#define MEMSC_RING_SHARED (1U << 2)
/*
 * With MEMSC_RING_SHARED: there are no workers. A thread that enters makes the
 * calls itself, as far as it can without waiting. Only lone calls that can
 * wait for a pipe or a socket are taken.
 */
#define MEMSC_RING_BATCH (1U << 3)
/*
 * Workers and the scanner poll only while calls are dense, so an owner whose
 * calls are sparse rings the doorbell for each. It has no effect while the
 * owner is confined to isolated CPUs, or the workers have a ring without it.
 */
#define MEMSC_RING_ADAPTIVE (1U << 4)
/*
 * Before a signal handler runs in the owner, the kernel sets the @cancel byte of the ordered entry
 * in flight, if that is still zero, to one of the two values below. That does not interrupt a call
 * that has started. Of a thread's rings with this flag, only the newest is marked.
 */
#define MEMSC_RING_SIGNALS (1U << 5)
#define MEMSC_HANDLER_RESTARTS 2 /* it has SA_RESTART */
#define MEMSC_HANDLER_INTERRUPTS 3
/*
 * With MEMSC_RING_SHARED: an entry that has no @deadline or @after names the thread that posted it
 * in @label. Only meters and tracepoints use that.
 */
#define MEMSC_RING_LABELS (1U << 6)

/* Makes a ring for the calling thread and maps it. munmap() destroys it. */
struct memsc_create {
	__u32 abi_version;
	__u32 flags;
	__u32 slots; /* in: at least this many; out: exactly */
	/* The rest is output. Offsets count from @address. */
	__u32 id;
	__u64 address; /* of the struct memsc_control */
	__u32 size;
	__u32 boards_offset; /* struct memsc_board[MEMSC_BOARDS] */
	__u32 done_offset; /* __u64[MEMSC_DONE_WORDS], a bit for each slot */
	__u32 entries_offset;
	__u32 reserved[6];
};

/* Sleep until @slot is not POSTED, or the ordered stream is at a bounce. */
#define MEMSC_ENTER_WAIT_SLOT (1U << 0)
/* Sleep until the completion map's summary is nonzero. */
#define MEMSC_ENTER_WAIT_DONE (1U << 1)
/* Give up sleeping at @deadline, with ETIMEDOUT. */
#define MEMSC_ENTER_DEADLINE (1U << 2)
/* With no core to spare, wake nobody and bounce the next ordered entry. */
#define MEMSC_ENTER_IF_SPARE (1U << 3)
/* A signal ends the transparent call in @slot as it would a trap, before any handler runs. */
#define MEMSC_ENTER_AS_CALL (1U << 4)
/* On a shared ring, with no other flag: make sleeping threads check @wakes again. */
#define MEMSC_ENTER_WAKE (1U << 5)

/*
 * The doorbell: finds or starts workers that fit the owner, wakes one, and
 * sleeps if asked to, until any of the conditions holds or a signal handler
 * runs (EINTR). Where no worker can serve, it bounces entries itself.
 */
struct memsc_enter {
	__u32 id;
	__u32 flags;
	__u32 slot;
	__u32 reserved;
	__u64 deadline; /* CLOCK_MONOTONIC, in nanoseconds */
};

/* What MEMSC_IOC_CANCEL returns. */
enum memsc_cancel_status {
	MEMSC_CANCEL_ENDED, /* the entry is no longer POSTED */
	MEMSC_CANCEL_QUEUED, /* it will never run, but is still the kernel's */
	MEMSC_CANCEL_RUNNING, /* it was interrupted: wait for its state */
};

struct memsc_request {
	__u32 id;
	__s32 value;
	__u64 reserved;
};

/* Describe the visible process with the lowest id above @pid instead. */
#define MEMSC_STAT_NEXT (1U << 0)

/* The counts of one process that has a ring or an outbox. Only the first two fields are read. */
struct memsc_stat {
	__s32 pid; /* in and out, in the caller's namespace */
	__u32 flags;
	__u32 rings;
	__u32 workers;
	__u64 since; /* when counting began: CLOCK_MONOTONIC, in nanoseconds */
	__u64 calls; /* that the module has run */
	__u64 batches; /* visits to a stream that found an entry */
	__u64 enters; /* MEMSC_IOC_ENTER */
	__u64 worker_ns; /* CPU time; misses a worker for a moment as that exits */
	__u64 deferred; /* sends whose bytes have left their channels */
	__u64 sender_ns; /* CPU time spent on those, polling included */
	__u64 batched; /* those of @calls that a batch ring ran, in the trap of its caller */
	__u64 reserved[6];
	__u64 bounces[MEMSC_BOUNCE_LIMIT]; /* by enum memsc_bounce */
};

enum memsc_verdict {
	MEMSC_UNDECIDED, /* it needs unknown inputs, or logs, traces or notifies */
	MEMSC_ALLOWED,
	MEMSC_REFUSED, /* a trap ends at once: with an errno, SIGSYS or a kill */
};

/*
 * Asks what the calling thread's seccomp filters would do with a call. A filter might kill the
 * thread for MEMSC_IOC_ASK itself, so read() from the device into this structure, with the question
 * filled in, does the same.
 */
struct memsc_question {
	__u32 nr;
	__u8 known; /* bit n: @args[n] is given */
	__u8 verdict; /* out */
	__u16 reserved;
	__u64 args[6];
};

/* Where `memsc prog load` pins programs. */
#define MEMSC_PINS "/run/memsc/programs"

/*
 * Opens a pinned program, and gives it a zeroed area. Returns a descriptor that
 * serves only this address space. Mapping it gives the area.
 */
struct memsc_open_program {
	__u64 path;
	/* The rest is output: what the program says of itself. */
	__u32 size; /* of the area, which starts with a struct memsc_area_head */
	__u32 version;
	__u32 calls; /* the budgets of a pass */
	__u32 cpu_ms;
	__u32 reserved[10];
};

/* Only its owner may name a ring, unless it is shared. Any descriptor of the device will do. */
#define MEMSC_IOC_MAGIC 0xE9
#define MEMSC_IOC_INFO _IOR(MEMSC_IOC_MAGIC, 0, struct memsc_info)
#define MEMSC_IOC_CREATE _IOWR(MEMSC_IOC_MAGIC, 1, struct memsc_create)
#define MEMSC_IOC_ENTER _IOW(MEMSC_IOC_MAGIC, 2, struct memsc_enter)
/* Cancels the entry in slot @value; for a chain, name its first. */
#define MEMSC_IOC_CANCEL _IOW(MEMSC_IOC_MAGIC, 3, struct memsc_request)
/* Grows a ring in place, to at least @value slots. Returns the new number. */
#define MEMSC_IOC_GROW _IOW(MEMSC_IOC_MAGIC, 4, struct memsc_request)
/* @value is the eventfd for struct memsc_control's @notify, or -1 for none. */
#define MEMSC_IOC_EVENTFD _IOW(MEMSC_IOC_MAGIC, 5, struct memsc_request)
/*
 * Detaches the calling thread's rings from their workers until it next enters, and waits until
 * workers left without rings have exited. EBUSY if one of its rings has calls in flight. It may
 * skip the wait while another thread's ring has any. An uninterruptible call of a destroyed ring
 * delays it.
 */
#define MEMSC_IOC_RETIRE _IO(MEMSC_IOC_MAGIC, 6)
/*
 * Call before starting a task. If the process is near a limit on tasks, this takes the workers from
 * its rings that lack the unordered stream, and then acts as MEMSC_IOC_RETIRE.
 */
#define MEMSC_IOC_MAKE_ROOM _IO(MEMSC_IOC_MAGIC, 7)
/*
 * For the caller's ring, or one that is released already. It must have the unordered stream and not be
 * shared; @value is 0. The ring then outlives the caller, and takes only this request and the next two. Its
 * calls go on with the caller's rights, and bounce once that has exited. Their signals are kept.
 */
#define MEMSC_IOC_RELEASE _IOW(MEMSC_IOC_MAGIC, 8, struct memsc_request)
/* Makes the calling thread the owner of a ring of its process; @value is 0. EBUSY unless it is released. */
#define MEMSC_IOC_ACQUIRE _IOW(MEMSC_IOC_MAGIC, 9, struct memsc_request)
/*
 * For any ring of the process; @value is 0. Returns 1 if the calling thread has the rights that the
 * ring's calls have, so that it may make those that bounce in the owner's place. Otherwise 0.
 */
#define MEMSC_IOC_COMPARE _IOW(MEMSC_IOC_MAGIC, 10, struct memsc_request)
/* ESRCH unless the process has a ring or an outbox, and the caller may read its /proc/PID/io. */
#define MEMSC_IOC_STAT _IOWR(MEMSC_IOC_MAGIC, 16, struct memsc_stat)
#define MEMSC_IOC_ASK _IOWR(MEMSC_IOC_MAGIC, 17, struct memsc_question)
/* EOPNOTSUPP if programs are off; ENOEXEC if the pin is not one of memsc's. */
#define MEMSC_IOC_OPEN_PROGRAM _IOWR(MEMSC_IOC_MAGIC, 18, struct memsc_open_program)
/*
 * On a program's descriptor: runs it in the calling thread. Returns 0, with the
 * result in the area's head, or an enum memsc_bounce as MEMSC_NR_RUN would.
 */
#define MEMSC_IOC_RUN _IO(MEMSC_IOC_MAGIC, 19)

/*
 * The trigger pages take the device's ioctls without a descriptor. Map them
 * from offset 0, shared and read-only. Then call msync() on the first with
 * MS_SYNC, and the address of a struct memsc_trigger as a fourth argument.
 * Only EINTR comes from msync() itself.
 */
#define MEMSC_TRIGGER_PAGES 32
#define MEMSC_TRIGGER_PAGE_SIZE 4096
#define MEMSC_TRIGGER_PENDING 0x7f6d656d

struct memsc_trigger {
	__u64 self; /* this structure's address */
	__u32 command; /* MEMSC_IOC_* */
	__s32 result; /* in: MEMSC_TRIGGER_PENDING; out: what the ioctl would return, or -errno */
	__u64 argument;
};

#endif
