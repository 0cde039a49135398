// SPDX-License-Identifier: MIT
/* Every kind of call and of collecting in a random mix, with a count of bytes and descriptors. */
#include <termios.h>

#include "conformance.h"

#define CHANNELS 4
#define CALLS 40
#define ROUNDS 5000

enum kind {
	ORDERED,
	TIMED,
	CHAIN,
	UNORDERED,
	PROCFS,
	KINDS
};

static struct call {
	memsc_idx idx; /* 0 while the record is free */
	int channel, direction;
	bool chain, may_end_early;
	long moved;
	char byte;
} calls[CALLS];

static struct channel channels[CHANNELS];
static long balance[CHANNELS];
static unsigned int seed = 1;
static int proc;

static int pick(int limit)
{
	return rand_r(&seed) % limit;
}

static void settle(struct call *call, long result)
{
	long moved = call->chain ? call->moved : result;

	if (result != 1 && !(call->may_end_early && (result == -ECANCELED || result == -ETIME)))
		errx(1, "a call gave %ld", result);
	if (moved == 1)
		balance[call->channel] += call->direction;
	call->idx = 0;
}

static void post(struct call *call)
{
	int number = pick(CHANNELS), writes = pick(2), kind = pick(KINDS);
	int fd = writes ? channels[number].out : channels[number].in;
	int sysno = writes ? SYS_write : SYS_read;
	int64_t timeout = pick(2) ? pick(300000) : MEMSC_FOREVER;
	const struct memsc_step steps[] = {
		{ SYS_dup, 0, { fd }, NULL },
		{ sysno, MEMSC_STEP_REF(0), { 0, (long)&call->byte, 1 }, &call->moved },
		{ SYS_close, MEMSC_STEP_REF(0) | MEMSC_STEP_CLEANUP, { 0 }, NULL },
	};

	*call = (struct call){ .channel = number, .byte = 'x' };
	if (kind != PROCFS)
		call->direction = writes ? 1 : -1;
	call->may_end_early = timeout >= 0 && (kind == TIMED || kind == CHAIN);
	call->chain = kind == CHAIN;
	if (kind == ORDERED)
		call->idx = memsc_add(sysno, fd, &call->byte, 1L);
	else if (kind == TIMED)
		call->idx = memsc_add_timed(timeout, sysno, fd, &call->byte, 1L);
	else if (kind == CHAIN)
		call->idx = memsc_add_chain(steps, 3, timeout);
	else if (kind == UNORDERED)
		call->idx = memsc_add_async(sysno, fd, &call->byte, 1L);
	else
		call->idx = memsc_add(SYS_pread64, proc, &call->byte, 1L, 0L);
	MUST(memsc_set_user(call->idx, call - calls));
}

static void cancel(struct call *call)
{
	call->may_end_early = true;
	MUST(memsc_cancel(call->idx));
}

/* Returns whether @wanted was among them. */
static bool reap(int64_t timeout, memsc_idx wanted)
{
	struct memsc_completion done[3];
	bool found = false;

	for (int count; (count = memsc_reap(done, 3, timeout)); timeout = 0) {
		for (int i = 0; i < count; i++) {
			if (done[i].idx == wanted)
				found = true;
			else
				settle(&calls[done[i].user], done[i].result);
		}
	}
	return found;
}

static void act(struct call *call)
{
	memsc_idx quick;

	switch (pick(8)) {
	case 0:
		cancel(call);
		break;
	case 1:
		cancel(call);
		settle(call, memsc_retval(call->idx));
		break;
	case 2:
		reap(pick(100000), 0);
		break;
	case 3:
		quick = MUST(memsc_add_async(SYS_getppid));
		while (!reap(0, quick))
			is_readable(memsc_fd(), -1);
		break;
	default:
		if (!memsc_wait_for(call->idx, pick(2) * pick(100000)))
			settle(call, memsc_retval(call->idx));
	}
}

TEST_F_TIMEOUT(api, a_random_mix_of_calls_loses_no_byte_descriptor_or_wake_up, 100)
{
	struct termios raw;
	struct stat status;

	channels[0] = self->pipe;
	channels[1] = make_pipe();
	channels[2] = make_sockets();
	channels[3] = make_terminal();
	MUST(tcgetattr(channels[3].in, &raw));
	cfmakeraw(&raw);
	MUST(tcsetattr(channels[3].in, TCSANOW, &raw));
	proc = MUST(open("/proc/version", O_RDONLY));
	ASSERT_EQ(0, memsc_reserve(3 * CALLS + 1));
	for (int i = 0; i < ROUNDS; i++) {
		struct call *call = &calls[pick(CALLS)];

		if (call->idx)
			act(call);
		else
			post(call);
	}
	for (int i = 0; i < CALLS; i++)
		if (calls[i].idx)
			cancel(&calls[i]);
	reap(0, 0);
	/* A terminal passes its input on in the background. */
	AWAIT(bytes_in(channels[3].in) >= balance[3]);
	for (int i = 0; i < CHANNELS; i++) {
		EXPECT_EQ(balance[i], bytes_in(channels[i].in));
		MUST(fstat(channels[i].in, &status));
		EXPECT_EQ(i < 2 ? 2 : 1, count_copies(&status));
	}
	/* The module bounces the terminal and procfs, which the fixture does not expect. */
	if (on_module(variant))
		memsc_unregister();
}

TEST_HARNESS_MAIN
