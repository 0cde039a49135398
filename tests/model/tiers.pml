/* SPDX-License-Identifier: MIT */
/*
 * The three idle tiers: a worker polls, then the scanner watches the board, then the doorbell is
 * up. Each tier may end at any moment, which covers every setting of the module's timers, and
 * every size of the polling window.
 *
 * A lost wake-up shows as an invalid end state: all threads asleep, and the owner still waiting.
 */

/* memsc_pool_raise_doorbell() */
inline raise_doorbell()
{
	lock(pool_lock);
	if
	:: poller == NOBODY ->
#if FAULT == DOORBELL_BARRIER
		work = board_summary;
		doorbell = true;
#else
		doorbell = true;
		work = board_summary && FAULT != DOORBELL_RECHECK;
#endif
		atomic {
			if
			:: work -> work = false; wake_poller()
			:: else
			fi
		}
	:: else
	fi;
	pool_lock = false
}

/* memsc_ring_cool() */
inline cool()
{
	if
	:: hot ->
		hot = false;
#if FAULT == COOL_BARRIER
		kick();
		needs = NEED_ANNOUNCE
#elif FAULT == COOL_RECHECK
		needs = NEED_ANNOUNCE
#else
		needs = NEED_ANNOUNCE;
		kick()
#endif
	:: else
	fi
}

/* admit_announced() */
inline admit()
{
	board_summary = false;
	atomic { work = board_word; board_word = false }
	if
	:: work -> atomic { work = false; needs = NEED_NOTHING; hot = true }
	:: else
	fi
}

/* stop_polling() */
inline stop_polling(me)
{
	if
	:: atomic { !pool_lock && (board_summary || jobs_ready) }
	:: atomic { !pool_lock && !board_summary && !jobs_ready -> poller = NOBODY; idle[me] = true }
		if
		:: atomic { SCANNER && !scanner_lock -> watched = true }
		:: raise_doorbell() /* on a crowded core, or with the window shut */
		fi
	fi
}

/* worker_main(), memsc_poll() and serve_ring() */
proctype worker(byte me)
{
	bool work;
	WORKER_LOCALS;

end:	do
	:: atomic { !idle[me] && poller != me && !pool_lock ->
		idle[me] = true;
		if
		:: poller == NOBODY -> appoint(me)
		:: else
		fi }
	:: poller == me && hot && seems_to_have_work ->
		serve(me);
		if
		:: poller != me && FAULT != HANDOVER_RECHECK -> kick()
		:: else
		fi
	:: poller == me && jobs_ready -> serve_ready(me)
	:: poller == me && board_summary -> admit()
	:: poller == me -> cool(); stop_polling(me)
	od
}

/* look_at() */
proctype scanner()
{
	bool work;

end:	do
	:: atomic { watched && !scanner_lock -> scanner_lock = true }
		if
		:: poller != NOBODY
		:: else ->
			if
			:: board_summary -> pool_wake()
			:: else -> raise_doorbell()
			fi
		fi;
		atomic { watched = false; scanner_lock = false }
	od
}

init
{
	atomic { run owner(); run worker(1); run worker(2); run scanner() }
}
