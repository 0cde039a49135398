/* SPDX-License-Identifier: MIT */
/*
 * The ordered stream: its claim, bounces and cancellation. See kmod/stream/ordered.c and
 * kmod/device/enter.c.
 */
#define wait_is_over (state[wait_slot] != POSTED || state[head] == BOUNCED)
#define unclaimed (runner == NOBODY || FAULT == CLAIM)
#define seems_to_have_work (unclaimed && state[head] == POSTED)
#define jobs_ready false
#define WORKER_LOCALS byte at; bool canceled
#include "ring.pml"

byte runner = NOBODY;
bool attend_interrupt;
bool interrupted[WORKERS + 1];
byte bounces_left = BOUNCES;
/* The library's records. */
bool trapped[SLOTS];

/* memsc_ordered_waits() */
inline look_for_work()
{
	if
	:: unclaimed -> at = head; atomic { work = state[at] == POSTED; at = 0 }
	:: else
	fi
}

/* memsc_notify() */
inline notify()
{
	if
	:: attend_interrupt && FAULT != INTERRUPT_RECHECK -> !ring_lock
	:: else
	fi;
	wake_sleeper()
}

#if FAULT == CLAIM
/* Two workers could move the head out of the arrays before either had run a call twice. */
inline advance(result) { state[head] = result; head = (head < CALLS -> head + 1 : head) }
#else
inline advance(result) { state[head] = result; head++ }
#endif

inline in_order(slot)
{
	assert(slot == 0 || ran[slot - 1] || cancel[slot - 1]);
	take_effect(slot)
}

/* memsc_ordered_serve() and run_head() */
inline serve(me)
{
	interrupted[me] = false;
#if FAULT == CANCEL_RECHECK
	canceled = cancel[head];
#endif
	if
	:: atomic { unclaimed -> runner = me }
		do
		:: if
			:: interrupted[me] -> break
			:: else
			fi;
			if
			:: state[head] != POSTED -> break
			:: else
			fi;
#if FAULT != CANCEL_RECHECK
			canceled = cancel[head];
#endif
			if
			:: canceled -> canceled = false; advance(CANCELED)
			:: atomic { !canceled && bounces_left -> bounces_left--; state[head] = BOUNCED }
				break
			:: !canceled && kind[head] == QUICK -> in_order(head); advance(DONE)
			:: !canceled && kind[head] != QUICK ->
				block(me);
				if
				:: kind[head] == SLOW -> in_order(head); advance(DONE)
				:: interrupted[me] ->
					/* Only the call that was cancelled is ever interrupted. */
					assert(cancel[head]);
					advance(CANCELED)
				fi
			fi;
			/* Waiting for the next call with the claim held is the same as being slow here. */
			notify()
		od;
		runner = NOBODY;
		notify()
	:: atomic { !unclaimed -> canceled = false }
	fi
}

inline serve_ready(me) { skip }

/* memsc_cancel(), with memsc_ordered_interrupt() and memsc_ordered_dismiss() */
inline cancel_ioctl(slot)
{
	status = QUEUED;
	lock(ring_lock);
	attend_interrupt = true;
	victim = runner;
	if
	:: victim != NOBODY && head == slot ->
		if
		:: state[slot] == POSTED -> atomic { interrupted[victim] = true; status = RUNNING }
		:: else
		fi
	:: else
	fi;
	atomic { attend_interrupt = false; ring_lock = false; victim = NOBODY }
	if
	:: atomic { status == QUEUED && runner == NOBODY -> runner = OWNER }
		do
		:: state[head] == POSTED && cancel[head] -> advance(CANCELED)
		:: else -> break
		od;
		runner = NOBODY;
		kick()
	:: status != QUEUED || runner != NOBODY
	fi;
	if
	:: state[slot] != POSTED -> status = ENDED
	:: else ->
		if
		:: head == slot -> status = RUNNING
		:: else
		fi
	fi
}

/* complete_ordered() and memsc_step_over() */
inline complete()
{
	do
	:: oldest == posted || state[oldest] == POSTED -> break
	:: oldest < posted && state[oldest] == BOUNCED ->
		if
		:: !cancel[oldest] && kind[oldest] != ENDLESS -> in_order(oldest); trapped[oldest] = true
		:: else
		fi;
		cancel[oldest] = true;
		if
		:: oldest + 1 == posted -> state[oldest] = POSTED; stepped_over = true
		:: else -> post(oldest)
		fi
	:: oldest < posted && (state[oldest] == DONE || state[oldest] == CANCELED) ->
		atomic {
			/* The owner learns whether the call ran. */
			assert(ran[oldest] == (state[oldest] == DONE || trapped[oldest]));
			stepped_over = false;
			oldest++
		}
	od
}

#define is_ready(slot) (oldest > slot || written_off[slot] || (oldest == slot && stepped_over))

/* memsc_await(). An owner that only spins never enters, so nothing covers for a lost wake-up. */
inline await(slot)
{
	submit();
	do
	:: complete();
		if
		:: is_ready(slot) -> break
		:: else ->
			if
			:: skip; state[oldest] != POSTED
			:: SLEEPS -> wait_slot = slot; enter(); sleep()
			fi
		fi
	od
}

proctype owner()
{
	byte posted, oldest, at, victim, target;
	mtype seen, status;
	bool work, stepped_over;

	do
	:: posted < CALLS ->
		atomic {
			choose_kind(posted);
			stepped_over = false
		}
		add_or_prepare(posted);
		posted++
	:: oldest < posted ->
		atomic {
			select(target : 0 .. CALLS - 1);
			if
			:: target < oldest || target >= posted -> target = oldest
			:: else
			fi
		}
		if
		:: CANCELS && !cancel[target] ->
			cancel[target] = true;
			cancel_ioctl(target);
			atomic { written_off[target] = status == QUEUED; status = 0 }
			await(target)
		:: target == oldest && (cancel[target] || kind[target] != ENDLESS) ->
			await(target);
			if
			:: posted == CALLS && (oldest + 1 >= CALLS) && is_ready(CALLS - 1) -> break
			:: else
			fi
		:: else
		fi;
		target = 0
	:: oldest == CALLS -> break
	od
}

#include "tiers.pml"
