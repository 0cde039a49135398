/* SPDX-License-Identifier: GPL-2.0 */
/* One call, from the checks to the result. Everything here works on the kernel's copy of an entry. */
#ifndef MEMSC_CALL_H
#define MEMSC_CALL_H

#include "allowed.h"
#include "blocking.h"
#include "context.h"
#include "paths.h"

#define MEMSC_T_ARGUMENTS (MEMSC_T_FD0 | MEMSC_T_FD1 | MEMSC_T_FD2 | MEMSC_T_PATH | MEMSC_T_COMMAND)

/* The signals that a call sends to the thread that makes it. */
#define MEMSC_CALL_SIGNALS (sigmask(SIGPIPE) | sigmask(SIGXFSZ))

/* What a thread needs to check calls and to make them. */
struct memsc_caller {
	struct pt_regs regs;
	struct memsc_file_cache files;
	enum memsc_file_kind first_file; /* of the last checked call */
	long opened; /* memsc_call_open()'s result. A pointer would keep every result out of a register. */
};

enum memsc_bounce memsc_call_check_own(const struct memsc_entry *call, unsigned int traits);
enum memsc_bounce memsc_call_check_batched(const struct memsc_entry *call);
bool memsc_call_command_allowed(const struct memsc_entry *call);
enum memsc_bounce memsc_call_open(struct memsc_caller *caller, const struct memsc_entry *call);
bool memsc_call_undo_open(int fd);
void memsc_call_resume_work(void);
unsigned long memsc_call_take_signals(void);
enum memsc_state memsc_call_interrupted(const struct memsc_entry *call, long *result);

/* For a call whose number is known to be in the table. Even a mispredicted one reads nothing else. */
static __always_inline unsigned int memsc_traits_in_range(const struct memsc_entry *call)
{
	return READ_ONCE(memsc_call_traits[call->nr % MEMSC_NR_CALLS]);
}

static __always_inline unsigned int memsc_traits(const struct memsc_entry *call)
{
	/* Without a branch, there is nothing to mispredict. */
	return memsc_traits_in_range(call) & array_index_mask_nospec(call->nr, MEMSC_NR_CALLS);
}

static __always_inline enum memsc_bounce memsc_call_check_arguments(struct memsc_caller *caller,
								    const struct memsc_entry *call,
								    unsigned int traits)
{
	enum memsc_file_kind first = MEMSC_FILE_PLAIN;
	struct memsc_file_cache *cache = &caller->files;
	const u64 *args = call->args;

	/* AT_FDCWD needs no look at the table of descriptors. */
	if ((traits & MEMSC_T_FD0) && (int)args[0] >= 0)
		first = memsc_file_kind(cache, args[0]);
	if (unlikely(traits & (MEMSC_T_COMMAND | MEMSC_T_FD1 | MEMSC_T_FD2))) {
		if ((traits & MEMSC_T_COMMAND) && !memsc_call_command_allowed(call))
			return MEMSC_BOUNCE_CALL;
		if (((traits & MEMSC_T_FD1) &&
		     memsc_file_kind(cache, args[1]) == MEMSC_FILE_PER_THREAD) ||
		    ((traits & MEMSC_T_FD2) &&
		     memsc_file_kind(cache, args[2]) == MEMSC_FILE_PER_THREAD))
			return MEMSC_BOUNCE_FILE;
	}
	if (first == MEMSC_FILE_PER_THREAD)
		return MEMSC_BOUNCE_FILE;
	if ((traits & MEMSC_T_PATH) &&
	    (memsc_path_is_per_thread(cache, u64_to_user_ptr(args[!(traits & MEMSC_T_PATH0)])) ||
	     (unlikely(memsc_path_is_kept(call)) &&
	      memsc_path_leads_to_worker(cache, call, traits))))
		return MEMSC_BOUNCE_FILE;
	caller->first_file = first;
	if ((first == MEMSC_FILE_POLLED || unlikely(traits & MEMSC_T_WAITS)) &&
	    (call->flags & MEMSC_ENTRY_NOWAIT) && memsc_call_would_block(call, traits, first))
		return MEMSC_BOUNCE_WOULD_BLOCK;
	return 0;
}

/* Must follow a successful check. Returns 0, or why the call has had no effect and must bounce. */
static __always_inline enum memsc_bounce memsc_call_make(struct memsc_caller *caller,
							 const struct memsc_entry *call,
							 unsigned int traits, long *result)
{
	if (!(traits & (MEMSC_T_PATH | MEMSC_T_WAITS))) {
		*result = memsc_arch_call(&caller->regs, call->nr, call->args);
		return 0;
	}
	if (memsc_call_opens(call, traits)) {
		enum memsc_bounce reason = memsc_call_open(caller, call);

		*result = caller->opened;
		return reason;
	}
	*result = memsc_arch_call(&caller->regs, call->nr, call->args);
	if ((traits & MEMSC_T_PATH) && *result >= 0 &&
	    memsc_path_led_to_worker(&caller->files, call, traits))
		return MEMSC_BOUNCE_FILE;
	return 0;
}

static __always_inline unsigned long memsc_call_has_signals(void)
{
	return READ_ONCE(current->pending.signal.sig[0]) & MEMSC_CALL_SIGNALS;
}

/* Whether @result asks for the call to be made again. Such a value must never reach the owner. */
static __always_inline bool memsc_call_restarts(long result)
{
	return unlikely(result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK) &&
	       result != -ENOIOCTLCMD;
}

/* Whether @result says that a signal or an interrupt has ended the call. */
static __always_inline bool memsc_call_cut_short(long result)
{
	return unlikely(result < 0) && (result == -EINTR || memsc_call_restarts(result));
}

/* False if memsc_call_exit() has nothing to do, and no signal can have cut the last call short. */
static __always_inline bool memsc_call_has_exit_work(void)
{
	return (read_thread_flags() & (_TIF_NOTIFY_RESUME | _TIF_SIGPENDING)) |
	       (unsigned long)READ_ONCE(current->task_works) | memsc_call_has_signals();
}

#endif
