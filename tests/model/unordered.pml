/* SPDX-License-Identifier: MIT */
/*
 * The unordered stream: jobs, parking, cancellation, the completion map and the eventfd. See
 * kmod/stream/unordered.c, kmod/stream/job.c and kmod/ring/notify.c. A slow call holds its worker; an endless one parks.
 */
#define wait_is_over done_summary
#define seems_to_have_work (state[head] == POSTED)
#define jobs_ready (ready != 0)
#define WORKER_LOCALS byte at; bool never_starts
#include "ring.pml"

mtype = { NO_JOB, JOB_WOKEN, JOB_RUNNING, JOB_ASLEEP };

byte done_word;
bool done_summary, notify, eventfd;
mtype job[SLOTS] = NO_JOB;
bool stop[SLOTS];
byte ready; /* a bit for each job on the pool's list */
/* The library's records. */
bool harvested[SLOTS];

/* memsc_unordered_waits() */
inline look_for_work() { at = head; atomic { work = state[at] == POSTED; at = 0 } }

/* memsc_unordered_finish() and memsc_notify() */
inline finish(result)
{
	atomic { !ring_lock -> job[at] = NO_JOB; stop[at] = false; state[at] = result }
#if FAULT == MAP_ORDER
	done_summary = true;
	done_word = done_word | 1 << at;
#else
	done_word = done_word | 1 << at;
	done_summary = true;
#endif
	if
	:: atomic { notify -> notify = false }
		eventfd = true
	:: !notify
	fi;
	wake_sleeper()
}

/* memsc_job_run() and memsc_job_sleep() */
inline run_job(me)
{
	do
	:: job[at] = JOB_RUNNING;
		if
		:: never_starts || stop[at] -> finish(CANCELED); break
		:: else ->
			if
			:: kind[at] == QUICK -> take_effect(at); finish(DONE); break
			:: kind[at] == SLOW -> block(me); take_effect(at); finish(DONE); break
			:: kind[at] == ENDLESS ->
				if
				:: atomic { job[at] == JOB_RUNNING || FAULT == PARK_RECHECK ->
					job[at] = JOB_ASLEEP }
					break
				:: job[at] != JOB_RUNNING && FAULT != PARK_RECHECK
				fi
			fi
		fi
	od;
	atomic { at = 0; never_starts = false }
}

/* memsc_unordered_serve(): measure(), an allocation that may block, then admit() */
inline serve(me)
{
	at = head;
#if FAULT == CANCEL_RECHECK
	never_starts = cancel[at];
#endif
	if
	:: state[at] == POSTED ->
		if
		:: skip
		:: BLOCKS && at == 0 -> block(me)
		fi;
		if
		:: atomic { !ring_lock && (head == at || FAULT == TAKE_RECHECK) ->
			head = at + 1;
			job[at] = JOB_WOKEN;
#if FAULT != CANCEL_RECHECK
			never_starts = cancel[at]
#endif
			}
			run_job(me)
		:: atomic { !ring_lock && head != at -> at = 0 }
		fi
	:: else -> at = 0
	fi
}

/* memsc_job_run_next() */
inline serve_ready(me)
{
	atomic {
		!pool_lock;
		do
		:: ready >> at & 1 -> ready = ready & ~(1 << at); break
		:: else -> at++
		od
	}
	run_job(me)
}

/* memsc_cancel(), with memsc_job_stop() and memsc_job_wake() */
inline cancel_ioctl(slot)
{
	lock(ring_lock);
	if
	:: job[slot] != NO_JOB ->
		atomic { stop[slot] = true; status = RUNNING }
		atomic { work = job[slot] == JOB_ASLEEP; job[slot] = JOB_WOKEN }
		if
		:: atomic { work && !pool_lock -> work = false; ready = ready | 1 << slot; wake_poller() }
		:: !work
		fi
	:: else -> status = QUEUED
	fi;
	ring_lock = false;
	if
	:: state[slot] != POSTED -> status = ENDED
	:: else
	fi
}

/* harvest_map() */
inline harvest()
{
	if
	:: atomic { done_summary -> done_summary = false }
		atomic {
			for (at : 0 .. CALLS - 1) {
				if
				:: done_word >> at & 1 ->
					/* The owner learns, once, whether the call ran. */
					assert(!harvested[at] && state[at] != POSTED);
					assert(ran[at] == (state[at] == DONE));
					harvested[at] = true
				:: else
				fi
			}
			at = 0;
			done_word = 0
		}
	:: !done_summary
	fi
}

#define is_ready(slot) (harvested[slot] || written_off[slot])

/* memsc_await() by spinning or by sleeping, and an event loop around memsc_reap() */
inline await(slot)
{
	do
	:: harvest();
		if
		:: is_ready(slot) -> break
		:: else ->
			if
			:: skip; done_summary
			:: SLEEPS -> enter(); sleep()
			:: SLEEPS -> /* memsc_notify_arm() */
				eventfd = false;
				notify = true;
#if FAULT != ARM_RECHECK
				harvest();
#endif
				is_ready(slot) || eventfd
			fi
		fi
	od
}

proctype owner()
{
	byte posted, collected, at;
	mtype seen, status;
	bool work;

	do
	:: posted < CALLS ->
		choose_kind(posted);
		post(posted);
		posted++
	:: collected < posted ->
		if
		:: CANCELS ->
			cancel[collected] = true;
			cancel_ioctl(collected);
			atomic { written_off[collected] = status == QUEUED; status = 0 }
		:: kind[collected] != ENDLESS
		fi;
		await(collected);
		collected++
	:: collected == CALLS -> break
	od
}

#include "tiers.pml"
