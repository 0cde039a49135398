// SPDX-License-Identifier: MIT
#include "polling.h"

#include <linux/futex.h>

#include "client.h"
#include "clock.h"
#include "protocol.h"

/* Loads between two looks at the clock. An emulator takes long over a pause, so there is none. */
#define SPINS 1024
/* After this long, other tasks of the domain's one CPU come first. */
#define YIELD_AFTER (20 * MEMSC_MICROSECOND)

static struct domain_board *const board = (struct domain_board *)DOMAIN_ADDRESS;
/* Futexes, which cannot lie in a device's memory. */
static unsigned int wakeups[DOMAIN_SLOTS];

static bool is_posted(const struct domain_channel *channel)
{
	return memsc_entry_state(&channel->entry) == MEMSC_POSTED;
}

static bool board_has_calls(void)
{
	__u64 any = 0;

	for (int word = 0; word < DOMAIN_SLOTS / 64; word++)
		any |= __atomic_load_n(&board->posted[word], __ATOMIC_SEQ_CST);
	return any;
}

static void wake(unsigned int index)
{
	__atomic_add_fetch(&wakeups[index], 1, __ATOMIC_SEQ_CST);
	memsc_trap(__NR_futex, &wakeups[index], FUTEX_WAKE_PRIVATE, 1);
}

void polling_scan_board(void)
{
	if (!board_has_calls())
		return;
	for (int word = 0; word < DOMAIN_SLOTS / 64; word++) {
		__u64 bits = __atomic_exchange_n(&board->posted[word], 0, __ATOMIC_SEQ_CST);

		for (; bits; bits &= bits - 1)
			wake(word * 64 + __builtin_ctzll(bits));
	}
}

static bool change_watcher(unsigned int old, unsigned int new)
{
	return __atomic_compare_exchange_n(&board->watcher, &old, new, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

/* The client sets its bit and then loads @watcher, so one side sees the other. */
static void leave_board(unsigned int index)
{
	change_watcher(index, 0);
	polling_scan_board();
}

void polling_replace(unsigned int dead)
{
	leave_board(dead);
	for (unsigned int index = 1; index < DOMAIN_SLOTS; index++)
		if (board->pids[index].server && is_posted(domain_channel(board, index)))
			wake(index);
}

/* Ends early when another server has a call, which needs the CPU. */
static void poll_for_a_while(const struct domain_channel *channel, unsigned int index)
{
	__u64 start = memsc_now(), idle;

	change_watcher(0, index);
	while (!memsc_spin_until(is_posted(channel), SPINS, 0) && !board_has_calls()) {
		idle = memsc_now() - start;
		if (idle >= (__u64)board->poll_us * MEMSC_MICROSECOND)
			break;
		if (idle > YIELD_AFTER)
			memsc_trap(__NR_sched_yield);
	}
	leave_board(index);
}

void polling_start(unsigned int index)
{
	__atomic_store_n(&domain_channel(board, index)->hot, !!board->poll_us, __ATOMIC_RELAXED);
}

void polling_await_call(unsigned int index)
{
	struct domain_channel *channel = domain_channel(board, index);

	if (board->poll_us) {
		if (memsc_spin_until(is_posted(channel), SPINS, 0))
			return;
		poll_for_a_while(channel, index);
		if (is_posted(channel))
			return;
	}
	/* The client posts and then loads @hot, so one side sees the other. */
	__atomic_store_n(&channel->hot, 0, __ATOMIC_SEQ_CST);
	for (;;) {
		unsigned int seen = __atomic_load_n(&wakeups[index], __ATOMIC_SEQ_CST);

		if (is_posted(channel))
			break;
		memsc_trap(__NR_futex, &wakeups[index], FUTEX_WAIT_PRIVATE, seen, 0);
	}
	polling_start(index);
}
