/* SPDX-License-Identifier: MIT */
/*
 * libmemsc: make system calls without entering the kernel.
 *
 *	memsc_idx call = memsc_add(SYS_write, 1, "hello\n", 6L);
 *	... other work ...
 *	long written = memsc_retval(call);
 *
 * Calls take the numbers and arguments of syscall(2). As there, an argument that the kernel reads
 * as 64 bits, such as an offset, must be passed as 64 bits. Whatever an argument points to must
 * stay valid until the call has ended.
 *
 * Errors are returned as -errno, and errno is left alone. No function may be called from a signal
 * handler, and none is a cancellation point. Waits go on after a handler has run.
 */
#ifndef MEMSC_H
#define MEMSC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/*
 * A call's handle, valid on the ring that gave it until its result is collected. Any other value
 * is ready at once, with the result -ESTALE; an -errno is its own result.
 */
typedef int64_t memsc_idx;

/* A ring holds each call, and each step of a chain, until its result is collected. */
#define MEMSC_DEFAULT_CALLS 64
#define MEMSC_MAX_CALLS 65472

/* Timeouts are relative, in nanoseconds, on CLOCK_MONOTONIC. A negative one never expires. */
#define MEMSC_FOREVER (-1)

enum memsc_backend {
	MEMSC_BACKEND_AUTO, /* $MEMSC_BACKEND, else the module, else traps */
	MEMSC_BACKEND_KMOD, /* the module's workers, unless they would share the only CPU */
	MEMSC_BACKEND_THREAD, /* a thread that polls, with the rights that it was started with */
	MEMSC_BACKEND_TRAP /* the calling thread, at once; what would block waits in epoll */
};

/*
 * A ring's flag, for a thread on an isolated core: the owner never enters the kernel to wait or to
 * wake a worker. It spins instead, and so does a dedicated core while the ring lives.
 */
#define MEMSC_SPIN (1U << 0)

#define MEMSC_MAX_STEPS 16

/* Argument n is the index of an earlier step, and is replaced by that step's result. */
#define MEMSC_STEP_REF(n) (1U << (n))
/* Run even after a failure or a cancel, unless a step that it refers to has failed. */
#define MEMSC_STEP_CLEANUP (1U << 7)

struct memsc_step {
	int sysno;
	unsigned int flags;
	long args[6];
	long *result; /* if not NULL, set by the time the chain is ready */
};

struct memsc_completion {
	memsc_idx idx; /* no longer valid */
	uint64_t user;
	long result;
};

#define MEMSC_BOUNCE_REASONS 32

struct memsc_counters {
	uint64_t served; /* calls that the module's workers, or the thread backend, have run */
	uint64_t trapped; /* calls that the library has run in their place */
	uint64_t doorbells; /* traps made to wake a worker */
	uint64_t sleeps; /* waits that gave up spinning */
	uint64_t yields; /* offers of the CPU to other tasks, while spinning */
	uint64_t bounced[MEMSC_BOUNCE_REASONS]; /* handed back; see memsc_bounce_reason() */
};

/*
 * The calling thread's own ring.
 */

/*
 * Makes the ring, if the thread has none; so does any function that needs it. -EINVAL if
 * $MEMSC_BACKEND names no backend. If it is "kmod": -ENODEV without the module, -EACCES without
 * access to /dev/memsc.
 */
int memsc_register(void);

/*
 * The same, with the flags of memsc_ring_create_flags(). -EEXIST if the thread has a ring with
 * other flags.
 */
int memsc_register_flags(unsigned int flags);

/*
 * Cancels and awaits the ring's calls, closes the descriptors among their uncollected results, and
 * frees the ring. A thread's end does the same, but first finishes its ordered and serial calls.
 */
void memsc_unregister(void);

/*
 * Finishes the ordered and serial calls of all threads, as exit() and the exec functions do. Call it
 * before _exit(), or an exec that does not pass through this library. Safe in a signal handler.
 */
void memsc_finish(void);

/* Makes room for this many calls in all. A ring never shrinks. -EINVAL above MEMSC_MAX_CALLS. */
int memsc_reserve(unsigned int calls);

/*
 * Posts a call, which starts when the previous one from memsc_add() has ended. Returns its handle,
 * -EAGAIN if the ring is full, or -EOPNOTSUPP for a call that no other thread can make on this
 * one's behalf.
 */
memsc_idx memsc_add(int sysno, ...);

/* The same, but the call waits for no other, and holds up no other if it blocks. */
memsc_idx memsc_add_async(int sysno, ...);

/* As memsc_add_async(). A call that the timeout cancels has the result -ETIME. */
memsc_idx memsc_add_timed(int64_t timeout_ns, int sysno, ...);

/*
 * Posts up to MEMSC_MAX_STEPS calls that run one after the other, as memsc_add_timed() posts one.
 * After a failure only clean-up steps run; the others get -ECANCELED. The chain's result is its
 * first failure, else the result of its last step that is not a clean-up. @steps is copied.
 */
memsc_idx memsc_add_chain(const struct memsc_step *steps, unsigned int count, int64_t timeout_ns);

/*
 * As memsc_add(), memsc_add_async() and memsc_add_chain(), for a batch. A prepared call may start at
 * once, but is sure to start only after the next submit.
 */
memsc_idx memsc_prepare(int sysno, ...);
memsc_idx memsc_prepare_async(int sysno, ...);
memsc_idx memsc_prepare_chain(const struct memsc_step *steps, unsigned int count,
			      int64_t timeout_ns);

/*
 * Submits all prepared calls, with one memory barrier and at most one wake-up. So does adding a
 * call, a reap, or a wait for a call that is not ready.
 */
void memsc_submit(void);

/* Sets the value, at first 0, that memsc_reap() gives with the call. Returns @idx or an error. */
memsc_idx memsc_set_user(memsc_idx idx, uint64_t user);

/* Whether memsc_retval() would return at once. Never waits. */
bool memsc_ready(memsc_idx idx);

/* Waits for the call and collects its raw result, which is -errno on failure. */
long memsc_retval(memsc_idx idx);

/*
 * Ends the call as soon as it can be ended, and returns 0 when it is ready. Its result, still to
 * be collected, is -ECANCELED if it had no effect, and otherwise the real one.
 */
int memsc_cancel(memsc_idx idx);

/* Wait until every call, or at least one, is ready. With none pending, they return at once. */
void memsc_wait_all(void);
void memsc_wait_any(void);

/* The same, and a wait for one call, with a limit. They return 0 or -ETIMEDOUT. */
int memsc_wait_all_for(int64_t timeout_ns);
int memsc_wait_any_for(int64_t timeout_ns);
int memsc_wait_for(memsc_idx idx, int64_t timeout_ns);

/*
 * Waits as memsc_wait_any_for() does, then collects up to @max ready calls. Returns their number,
 * which is 0 after a timeout or with nothing pending.
 */
int memsc_reap(struct memsc_completion *completions, unsigned int max, int64_t timeout_ns);

/*
 * A descriptor for poll, epoll or an event loop. When it is readable, call memsc_reap() with a
 * timeout of 0. It stays readable until that returns 0. It belongs to the ring: do not read or
 * close it.
 */
int memsc_fd(void);

/* The enum memsc_backend that serves the ring, or -errno. */
int memsc_get_backend(void);

int memsc_get_counters(struct memsc_counters *counters);

/*
 * Explicit rings, which share no calls, order or room with any other. A ring serves only the
 * thread that made or acquired it: other threads, and forked children, get -EPERM. Each function
 * does what its namesake above does.
 */

struct memsc_ring;

/* @calls may be 0, for MEMSC_DEFAULT_CALLS. */
int memsc_ring_create(struct memsc_ring **ring, unsigned int calls, enum memsc_backend backend);

/*
 * @flags is 0 or MEMSC_SPIN. That needs the module, so it gives the errors of MEMSC_BACKEND_KMOD, and
 * -EOPNOTSUPP if @backend or $MEMSC_BACKEND names another.
 */
int memsc_ring_create_flags(struct memsc_ring **ring, unsigned int calls,
			    enum memsc_backend backend, unsigned int flags);

/*
 * Also open to a forked child, and to any thread once the owner has released the ring or exited.
 * NULL is ignored.
 */
int memsc_ring_destroy(struct memsc_ring *ring);

/*
 * Submits, and gives the ring up for any thread to acquire. Its calls go on with the calling thread's
 * rights, even if that exits. -EINVAL for the thread's own ring.
 */
int memsc_ring_release(struct memsc_ring *ring);

/*
 * Makes the calling thread the owner, as if it had posted the ring's calls. Handles stay valid.
 * -EBUSY if the ring has an owner, -EPIPE if that has exited without releasing it.
 */
int memsc_ring_acquire(struct memsc_ring *ring);

int memsc_ring_reserve(struct memsc_ring *ring, unsigned int calls);
memsc_idx memsc_ring_add(struct memsc_ring *ring, int sysno, ...);
memsc_idx memsc_ring_add_async(struct memsc_ring *ring, int sysno, ...);
memsc_idx memsc_ring_add_timed(struct memsc_ring *ring, int64_t timeout_ns, int sysno, ...);
memsc_idx memsc_ring_add_chain(struct memsc_ring *ring, const struct memsc_step *steps,
			       unsigned int count, int64_t timeout_ns);
memsc_idx memsc_ring_prepare(struct memsc_ring *ring, int sysno, ...);
memsc_idx memsc_ring_prepare_async(struct memsc_ring *ring, int sysno, ...);
memsc_idx memsc_ring_prepare_chain(struct memsc_ring *ring, const struct memsc_step *steps,
				   unsigned int count, int64_t timeout_ns);
int memsc_ring_submit(struct memsc_ring *ring);
memsc_idx memsc_ring_set_user(struct memsc_ring *ring, memsc_idx idx, uint64_t user);
bool memsc_ring_ready(struct memsc_ring *ring, memsc_idx idx);
long memsc_ring_retval(struct memsc_ring *ring, memsc_idx idx);
int memsc_ring_cancel(struct memsc_ring *ring, memsc_idx idx);
int memsc_ring_wait_all_for(struct memsc_ring *ring, int64_t timeout_ns);
int memsc_ring_wait_any_for(struct memsc_ring *ring, int64_t timeout_ns);
int memsc_ring_wait_for(struct memsc_ring *ring, memsc_idx idx, int64_t timeout_ns);
int memsc_ring_reap(struct memsc_ring *ring, struct memsc_completion *completions, unsigned int max,
		    int64_t timeout_ns);
int memsc_ring_fd(struct memsc_ring *ring);
int memsc_ring_get_backend(struct memsc_ring *ring);
int memsc_ring_get_counters(struct memsc_ring *ring, struct memsc_counters *counters);

/*
 * The calling thread's own ring, for the functions that have only an explicit form. NULL if it cannot
 * be made; memsc_register() says why.
 */
struct memsc_ring *memsc_thread_ring(void);

/* As memsc_ring_cancel(), but does not wait for the call to be ready. */
int memsc_ring_cancel_async(struct memsc_ring *ring, memsc_idx idx);

/*
 * As memsc_ring_prepare_async(), but the call starts when the ring's previous serial call on the same
 * descriptor has ended, whatever its result. The descriptor is the call's first argument.
 */
memsc_idx memsc_ring_prepare_serial(struct memsc_ring *ring, int sysno, ...);

/*
 * Multishot calls give one result after another under the same handle, which is stale only after the
 * last: an error, or a receive's 0. They are prepared, take two places in the ring, and wait even
 * on a non-blocking socket.
 */

/* Each result is a new connection's descriptor. @flags are those of accept4(). */
memsc_idx memsc_accept_multishot(struct memsc_ring *ring, int fd, int flags);

/* Each result is a count of bytes, in a buffer of the pool. -ENOBUFS if the ring has no pool. */
memsc_idx memsc_recv_multishot(struct memsc_ring *ring, int fd);

#define MEMSC_MAX_BUFFERS 16384

/* Gives the ring its pool: @count buffers of @size bytes, which lie at @memory. -EEXIST if it has one. */
int memsc_ring_set_buffers(struct memsc_ring *ring, void *memory, size_t size, unsigned int count);

/* The buffer of the result last collected from a multishot receive, or NULL. */
void *memsc_ring_buffer(struct memsc_ring *ring, memsc_idx idx);

/* Gives a collected buffer back to the pool. -EINVAL for any other address. */
int memsc_ring_release_buffer(struct memsc_ring *ring, void *buffer);

/*
 * Posts a call that is ready once memsc_ring_wake() has been called since the last such call was.
 * Its result is the number of those wake-ups. -EBUSY if one is pending.
 */
memsc_idx memsc_ring_expect_wake(struct memsc_ring *ring);

/* Open to any thread, and to a signal handler. */
int memsc_ring_wake(struct memsc_ring *ring);

/*
 * Programs: functions of the application's that run in the kernel. memsc_prog.h is for writing one.
 * A handle serves any thread of the process that opened it, for one run at a time.
 */

/* What MEMSC_PROGRAM() defines: the program as ordinary code. */
struct memsc_program {
	void (*pass)(void *start);
	uint32_t size; /* of its area */
	uint32_t version; /* a pinned program that has another is not used */
	uint32_t calls; /* the budgets of a pass; 0 is the default */
	uint32_t cpu_ms;
};

struct memsc_prog;

struct memsc_prog_counters {
	uint64_t kernel_passes; /* of runs that have ended */
	uint64_t user_passes;
};

/*
 * Opens the program that was loaded as @pin, a name or a path, and gives it a zeroed area. Whenever
 * that cannot run, @fallback does. Either may be NULL. $MEMSC_PROGRAMS may be "kernel" or "user", to
 * allow only one of them. Without @fallback: -ENOENT if there is no such pin, -EACCES if it is not
 * the caller's to use, -EOPNOTSUPP if programs are off, -ENODEV without the module.
 */
int memsc_prog_open(struct memsc_prog **prog, const char *pin,
		    const struct memsc_program *fallback);

/* Frees the handle and its area. -EBUSY while a run is under way. NULL is ignored. */
int memsc_prog_close(struct memsc_prog *prog);

/* The program's area, which keeps its contents from run to run. */
void *memsc_prog_area(struct memsc_prog *prog);

/*
 * Runs the program in the calling thread, with one trap, and returns its result. Arguments beyond
 * @count, which is at most 8, are 0. -EINTR if a signal handler has run while it waited, -EBUSY
 * during another run; -EDQUOT, -ETIMEDOUT or -ENOMEM past its budget of calls, time or packets.
 */
long memsc_prog_run(struct memsc_prog *prog, const long *args, unsigned int count);

/*
 * Posts a run, as memsc_add_timed() posts a call. A cancel or the timeout ends it between two
 * passes, with the result -EINTR if it has made any.
 */
memsc_idx memsc_add_prog(struct memsc_prog *prog, const long *args, unsigned int count,
			 int64_t timeout_ns);
memsc_idx memsc_ring_add_prog(struct memsc_ring *ring, struct memsc_prog *prog, const long *args,
			      unsigned int count, int64_t timeout_ns);

/* Why the handle has only its fallback, in words, or NULL if it has the pinned program. */
const char *memsc_prog_fallback_reason(struct memsc_prog *prog);

int memsc_prog_get_counters(struct memsc_prog *prog, struct memsc_prog_counters *counters);

/*
 * Meters: the CPU time and perf events of each thread of a process, wherever its work has run. One
 * thread at a time may use a meter.
 */

#define MEMSC_MAX_EVENTS 8

enum memsc_usage_kind {
	MEMSC_USAGE_OWN, /* the thread itself, with the calls that it trapped for */
	MEMSC_USAGE_CALL, /* its posted calls with one number */
	MEMSC_USAGE_SENDS, /* transmitting its deferred sends */
	MEMSC_USAGE_SCHEDULER, /* the scheduler of M:N threads */
	MEMSC_USAGE_WORKER_POLLING, /* the workers, outside any call */
	MEMSC_USAGE_SENDER_POLLING, /* dedicated cores that look for deferred sends */
	MEMSC_USAGE_OVERFLOW /* work for which the meter had no room */
};

struct memsc_usage {
	int pid;
	int tid; /* as gettid() gives it; 0 for the last four kinds */
	enum memsc_usage_kind kind;
	int sysno; /* for MEMSC_USAGE_CALL */
	char name[16]; /* the thread's */
	uint64_t calls; /* that have ended, or sends */
	uint64_t ns;
	uint64_t events[MEMSC_MAX_EVENTS]; /* in the order in which they were added */
};

struct memsc_reading {
	const struct memsc_usage
		*rows; /* by pid, tid, kind and sysno; valid until the next reading */
	size_t count;
	unsigned int partial_events; /* bit n: event n had no counter for some of the time */
	bool sender_events; /* the events of deferred sends are counted, and not only their time */
};

struct memsc_meter;
struct perf_event_attr;

/*
 * Starts to follow the threads of process @pid, or with 0 of this one, and all threads and processes
 * that they start. -EACCES where perf_event_open() would give that, -ESRCH if there is no such process,
 * -ENODEV without the module.
 */
int memsc_meter_open(struct memsc_meter **meter, int pid);

/* Also follows another process. */
int memsc_meter_add_process(struct memsc_meter *meter, int pid);

/*
 * Also counts an event. Returns its index in @events, an error of
 * perf_event_open(), or -ENOSPC after MEMSC_MAX_EVENTS.
 */
int memsc_meter_add_event(struct memsc_meter *meter, const struct perf_event_attr *event);

/* Gives what has been used since the last reading, or since something was last added. */
int memsc_meter_read(struct memsc_meter *meter, struct memsc_reading *reading);

/* NULL is ignored. */
void memsc_meter_close(struct memsc_meter *meter);

/*
 * Names, for reports. Both give NULL for a value that has none.
 */

/* "auto", "kmod", "thread" or "trap". */
const char *memsc_backend_name(int backend);

/* What an index of struct memsc_counters's @bounced counts, such as "seccomp". */
const char *memsc_bounce_reason(unsigned int reason);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
