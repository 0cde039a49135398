/* SPDX-License-Identifier: MIT */
/*
 * What both models share: one ring, its board, and the owner's side of posting and sleeping.
 * Comments name the functions in kmod/ and libmemsc/ that each part stands for.
 *
 * Memory is sequentially consistent here. That is right where the code puts a full barrier between
 * a store and a later load; the faults named *_BARRIER swap such a pair, as a CPU would without
 * it. Compiling with -DFAULT=NAME puts in one fault, and each must make the check fail.
 */
#define COOL_RECHECK 1
#define COOL_BARRIER 2
#define DOORBELL_RECHECK 3
#define DOORBELL_BARRIER 4
#define POST_BARRIER 5
#define HANDOVER_RECHECK 6
#define SLEEP_RECHECK 7
#define CLAIM 8
#define CANCEL_RECHECK 9
#define INTERRUPT_RECHECK 10
#define PUT_BACK 11
#define WAIT_RECHECK 12
#define ARM_RECHECK 13
#define MAP_ORDER 14
#define DIRECT_RECHECK 15
#ifndef FAULT
#define FAULT 0
#endif

/*
 * All features at once have too many states for a quick check, so each can be left out: the
 * scanner's tier, the owner's sleeps, calls that block, cancellation, bounces, and batches.
 */
#ifndef SCANNER
#define SCANNER 0
#endif
#ifndef SLEEPS
#define SLEEPS 0
#endif
#ifndef BLOCKS
#define BLOCKS 0
#endif
#ifndef CANCELS
#define CANCELS 0
#endif
#ifndef BOUNCES
#define BOUNCES 0
#endif
#ifndef PREPARES
#define PREPARES 0
#endif
#ifndef CALLS
#define CALLS 2
#endif
/* Call n is posted in slot n, and names the following one. */
#define SLOTS (CALLS + 1)

#define NOBODY 0
#define WORKERS 2
#define OWNER (WORKERS + 1)

mtype = { FREE, POSTED, DONE, BOUNCED, CANCELED };
mtype = { ENDED, QUEUED, RUNNING };
/* A call returns at once, or after sleeping, or only when it is interrupted. */
mtype = { QUICK, SLOW, ENDLESS };
mtype = { NEED_NOTHING, NEED_ANNOUNCE, NEED_ENTER };

/* Shared memory. */
mtype state[SLOTS] = FREE;
mtype kind[SLOTS] = QUICK;
bool cancel[SLOTS];
mtype needs = NEED_ENTER;
bool board_word, board_summary;
bool doorbell = true;

/* The module's own. */
byte head;
bool ring_lock, pool_lock, scanner_lock;
byte poller = NOBODY;
bool idle[WORKERS + 1] = true;
bool hot, watched;
bool attend_sleeper, owner_woken;
byte wait_slot;

/* The owner's own. */
bool unsubmitted;

/* For the assertions alone. */
bool ran[SLOTS], written_off[SLOTS];

inline lock(l) { atomic { !l -> l = true } }

/* Exactly once: no call runs twice, or after its owner was told that it never would. */
inline take_effect(slot) { atomic { assert(!ran[slot] && !written_off[slot]); ran[slot] = true } }

inline choose_kind(slot)
{
	if
	:: kind[slot] = QUICK
	:: atomic { BLOCKS -> kind[slot] = SLOW }
	:: atomic { CANCELS -> kind[slot] = ENDLESS }
	fi
}

/* memsc_pool_set_poller() */
inline appoint(worker) { idle[worker] = false; doorbell = false; poller = worker }

/* wake_poller() */
inline wake_poller()
{
	if
	:: poller == NOBODY && idle[1] -> appoint(1)
	:: poller == NOBODY && !idle[1] && idle[2] -> appoint(2)
	:: else
	fi
}

/* memsc_pool_wake() */
inline pool_wake() { atomic { !pool_lock -> wake_poller() } }

/* memsc_kick() */
inline kick()
{
	look_for_work();
	if
	:: work -> work = false; board_word = true; board_summary = true; pool_wake()
	:: else
	fi
}

/* memsc_enter() without a wait */
inline enter()
{
	atomic {
		if
		:: needs == NEED_ENTER -> needs = NEED_ANNOUNCE
		:: else
		fi
	}
	kick()
}

/* memsc_client_needs_doorbell(), memsc_client_announce() and the doorbell */
inline announce(seen)
{
	if
	:: seen == NEED_NOTHING
	:: seen == NEED_ENTER -> enter()
	:: seen == NEED_ANNOUNCE ->
		board_word = true;
		board_summary = true;
		if
		:: doorbell -> enter()
		:: else
		fi
	fi
}

/* memsc_queue_post(), and memsc_queue_submit() */
inline post(slot)
{
#if FAULT == POST_BARRIER
	seen = needs;
	state[slot] = POSTED;
#else
	state[slot] = POSTED;
	seen = needs;
#endif
	announce(seen);
	seen = 0
}

/* memsc_add() or memsc_prepare() */
inline add_or_prepare(slot)
{
	if
	:: post(slot)
	:: atomic { PREPARES -> state[slot] = POSTED; unsubmitted = true }
	fi
}

/* memsc_submit_prepared() */
inline submit()
{
	if
	:: atomic { unsubmitted -> unsubmitted = false; seen = needs }; announce(seen); seen = 0
	:: else
	fi
}

/* memsc_notify_sleep() */
inline sleep()
{
#if FAULT == SLEEP_RECHECK
	if
	:: wait_is_over
	:: else -> attend_sleeper = true; owner_woken
	fi;
#else
	attend_sleeper = true;
	do
	:: owner_woken = false;
		if
		:: wait_is_over -> break
		:: else -> owner_woken
		fi
	od;
#endif
	atomic { attend_sleeper = false; owner_woken = false; wait_slot = 0 }
}

/* The part of memsc_notify() that pairs with it. */
inline wake_sleeper()
{
	if
	:: attend_sleeper && wait_is_over -> owner_woken = true
	:: else
	fi
}

/* leaves_cpu() and wake_other_workers(): a poller that blocks hands its role to a spare. */
inline block(me)
{
	if
	:: poller == me -> poller = NOBODY; pool_wake()
	:: else
	fi
}
