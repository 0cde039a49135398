/* SPDX-License-Identifier: MIT */
/*
 * The unordered stream: jobs, the run queue, waiting, cancellation, the completion map and the
 * eventfd. See kmod/stream/, kmod/wait/waiter.c and kmod/ring/notify.c. A slow
 * call holds its worker; an endless one waits without. Sets of jobs have a bit for each slot.
 * The first call is direct, and the others are jobs from the start.
 */
#define wait_is_over done_summary
#define seems_to_have_work (state[head] == POSTED)
#define jobs_ready (ready != 0)
#define WORKER_LOCALS byte at, taken, ended
#include "ring.pml"

mtype = { NO_JOB, DIRECT, JOB_WOKEN, JOB_RUNNING, JOB_ASLEEP };

byte done_word;
bool done_summary, notify, eventfd;
mtype job[SLOTS] = NO_JOB;
bool stop[SLOTS], started[SLOTS], canceled_early[SLOTS];
mtype result[SLOTS];
byte ready;
/* The library's records. */
bool taken_back[SLOTS];

/* memsc_unordered_waits() */
inline look_for_work() { at = head; atomic { work = state[at] == POSTED; at = 0 } }

/* memsc_complete_jobs() and memsc_notify() */
inline complete()
{
	lock(ring_lock);
	for (at : 0 .. CALLS - 1) {
		atomic {
			if
			:: ended >> at & 1 -> job[at] = NO_JOB; stop[at] = false; state[at] = result[at]
			:: else
			fi
		}
	}
#if FAULT == MAP_ORDER
	done_summary = true;
	done_word = done_word | ended;
#else
	done_word = done_word | ended;
	done_summary = true;
#endif
	atomic { ring_lock = false; at = 0; ended = 0 }
	if
	:: atomic { notify -> notify = false }
		eventfd = true
	:: !notify
	fi;
	wake_sleeper()
}

/* A slow call ends only once no quick one is in flight, so no quick one may wait for it. */
#define holds_up(slot) (job[slot] != NO_JOB && kind[slot] == QUICK)

/* leaves_cpu() and relieve() */
inline block_in_call(me)
{
	atomic {
		if
		:: FAULT != PUT_BACK -> ready = ready | taken | ended; taken = 0; ended = 0
		:: else
		fi
	}
	block(me);
	pool_wake();
	!holds_up(0) && !holds_up(1)
}

/* run_direct(). It leaves an endless call as a job that has yet to read the cancel byte. */
inline run_direct(me)
{
	if
	:: result[at] /* it was put back after it had ended */
	:: !result[at] && cancel[at] -> result[at] = CANCELED
	:: else ->
		if
		:: kind[at] == QUICK -> take_effect(at); result[at] = DONE
		:: kind[at] == SLOW -> block_in_call(me); take_effect(at); result[at] = DONE
		:: kind[at] == ENDLESS ->
			atomic { !ring_lock; job[at] = JOB_WOKEN; started[at] = FAULT == DIRECT_RECHECK }
		fi
	fi
}

/* run_job(), with memsc_job_enter() and memsc_job_wait() */
inline run_job(me)
{
	do
	:: job[at] == DIRECT ->
		run_direct(me);
		if
		:: atomic { result[at] -> ended = ended | 1 << at }
			break
		:: else
		fi
	:: atomic { job[at] != DIRECT -> job[at] = JOB_RUNNING }
		atomic {
			if
			:: !started[at] && FAULT != CANCEL_RECHECK -> canceled_early[at] = cancel[at]
			:: else
			fi;
			started[at] = true
		}
		if
		:: result[at] /* it was put back after it had ended */
		:: !result[at] && (canceled_early[at] || stop[at]) -> result[at] = CANCELED
		:: else ->
			if
			:: kind[at] == QUICK -> take_effect(at); result[at] = DONE
			:: kind[at] == SLOW -> block_in_call(me); take_effect(at); result[at] = DONE
			:: kind[at] == ENDLESS ->
				if
				:: atomic { job[at] == JOB_RUNNING || FAULT == WAIT_RECHECK ->
					job[at] = JOB_ASLEEP }
					break
				:: job[at] != JOB_RUNNING && FAULT != WAIT_RECHECK
				fi
			fi
		fi;
		if
		:: atomic { result[at] -> ended = ended | 1 << at }
			break
		:: else
		fi
	od
}

/* memsc_jobs_run(), from memsc_queue_exchange() on. A worker's share is one job, or all. */
inline serve_ready(me)
{
	atomic {
		ready = ready | taken;
		if
		:: taken = ready
		:: taken = ready & -ready
		fi;
		ready = ready & ~taken
	}
	if
	:: ready && poller != me -> pool_wake()
	:: else
	fi;
	do
	:: atomic { taken ->
		at = 0;
		do
		:: taken >> at & 1 -> break
		:: else -> at++
		od;
		taken = taken & ~(1 << at) }
		run_job(me)
	:: atomic { !taken -> at = 0 }
		break
	od;
	if
	:: ended -> complete()
	:: else
	fi
}

/* memsc_unordered_take(), which may first block to allocate a job */
inline serve(me)
{
	if
	:: skip
	:: BLOCKS && head == 0 -> block(me)
	fi;
#if FAULT == CANCEL_RECHECK
	canceled_early[head] = cancel[head];
#endif
	atomic {
		!ring_lock;
		do
		:: state[head] == POSTED ->
			job[head] = (head -> JOB_WOKEN : DIRECT);
			taken = taken | 1 << head;
			head++
		:: else -> break
		od
	}
	serve_ready(me)
}

/* memsc_cancel(), with memsc_job_stop() and memsc_waiter_wake() */
inline cancel_ioctl(slot)
{
	lock(ring_lock);
	if
	:: job[slot] == DIRECT -> status = RUNNING
	:: job[slot] != NO_JOB && job[slot] != DIRECT ->
		atomic { stop[slot] = true; status = RUNNING }
		atomic {
			if
			:: job[slot] == JOB_ASLEEP -> work = !ready; ready = ready | 1 << slot
			:: else
			fi;
			job[slot] = JOB_WOKEN
		}
		if
		:: atomic { work && !pool_lock -> work = false; wake_poller() }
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

/* memsc_queue_take_done() */
inline take_done()
{
	if
	:: atomic { done_summary -> done_summary = false }
		atomic {
			for (at : 0 .. CALLS - 1) {
				if
				:: done_word >> at & 1 ->
					/* The owner learns, once, whether the call ran. */
					assert(!taken_back[at] && state[at] != POSTED);
					assert(ran[at] == (state[at] == DONE));
					taken_back[at] = true
				:: else
				fi
			}
			at = 0;
			done_word = 0
		}
	:: !done_summary
	fi
}

#define is_ready(slot) (taken_back[slot] || written_off[slot])

/* memsc_await() by spinning or by sleeping, and an event loop around memsc_reap() */
inline await(slot)
{
	submit();
	do
	:: take_done();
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
				take_done();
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
		add_or_prepare(posted);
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
