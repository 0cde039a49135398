// SPDX-License-Identifier: MIT
/* Offers musl's system calls to the router. */
#include "glue.h"

#include "calls.h"
#include "divert.h"
#include "exe.h"
#include "fibers.h"
#include "launch.h"
#include "notes.h"

/* How `memsc run` recognises this library, and programs linked with it. */
NOTE_DEFINE(NOTE_MEMSC_ROUTER, MEMSC_ABI_VERSION);

_Static_assert(MEMSC_GLUE_CALLS == MEMSC_NR_CALLS && MEMSC_GLUE_HOOK == MEMSC_T_HOOK &&
		       MEMSC_GLUE_PATHS == (MEMSC_T_PATH0 | MEMSC_T_PATH1),
	       "glue.h must agree with memsc_traits.h");

const struct memsc_threads *memsc_threads;
const struct memsc_diverter *__memsc_diverter;
weak_alias(__memsc_diverter, memsc_domain_client);
void (*memsc_spin_lock_watcher)(enum memsc_spin_lock_event event);

struct memsc_thread *memsc_host_thread(void)
{
	return this_thread();
}

void __memsc_init(char **envp)
{
	if (libc.secure)
		return;
	__memsc_join_domains(envp);
	memsc_route_init(envp);
}

static inline __attribute__((always_inline)) bool offer(long nr, const long args[6],
							const volatile int *stop,
							__memsc_trap_fn *trap, long *result)
{
	if (memsc_likely(memsc_routing))
		return memsc_route(this_thread(), nr, args, stop, result);
	return __memsc_diverter &&
	       __memsc_diverter->call(nr, args, stop, (memsc_stoppable_trap *)trap, result);
}

long __memsc_syscall(long nr, long a0, long a1, long a2, long a3, long a4, long a5)
{
	long args[6] = { a0, a1, a2, a3, a4, a5 };
	long result;

	if (memsc_unlikely(nr == __NR_execve || nr == __NR_execveat)) {
		if (memsc_exe && nr == __NR_execve)
			args[0] = (long)memsc_exe_for_exec((const char *)a0);
		memsc_launch_check_call(nr, args);
	}
	/* Until the router has started, there may be no thread pointer. */
	if (memsc_routing && has_fiber())
		result = memsc_threads->call(&(struct memsc_syscall){ nr, args, 0, 0 });
	else if (!offer(nr, args, 0, 0, &result))
		result = memsc_trap6(nr, args[0], args[1], args[2], args[3], args[4], args[5]);
	return memsc_exe_correct(nr, args, result);
}

long __memsc_syscall_cp(volatile int *cancel, long nr, const long args[6], __memsc_trap_fn *trap)
{
	long result;

	if (memsc_routing && has_fiber())
		result = memsc_threads->call(&(struct memsc_syscall){ nr, args, cancel, trap });
	else if (!offer(nr, args, cancel, trap, &result))
		result = trap(cancel, nr, args[0], args[1], args[2], args[3], args[4], args[5]);
	return memsc_exe_correct(nr, args, result);
}

int __memsc_kernel_tid(void)
{
	return has_fiber() ? memsc_threads->bind() : __pthread_self()->tid;
}

int __memsc_synccall(void (*function)(void *), void *argument)
{
	return has_fiber() && memsc_threads->broadcast(function, argument);
}

int __memsc_thread_name(void *thread, char *name, int set)
{
	return has_fiber() && memsc_threads->name(thread, name, set);
}
