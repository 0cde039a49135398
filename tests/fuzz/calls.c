// SPDX-License-Identifier: MIT
/* Makes entries, and judges how they end. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fuzz.h"
#include "memsc_traits.h"

/* The kernel's codes for restarting a call. */
#define FIRST_RESTART 512
#define LAST_RESTART 516

enum {
	MAKES_FD = 1,
	NEVER_WAITS = 2
};

static const struct shape {
	unsigned short nr, weight, traits;
	enum kind args[6];
} shapes[] = {
	{ SYS_getpid, 120, NEVER_WAITS, {} },
	{ SYS_getuid, 20, NEVER_WAITS, {} },
	{ SYS_pread64, 30, NEVER_WAITS, { FILE_FD, BUFFER, LENGTH, OFFSET } },
	{ SYS_pwrite64, 20, NEVER_WAITS, { FILE_FD, BUFFER, LENGTH, OFFSET } },
	{ SYS_lseek, 20, NEVER_WAITS, { ANY_FD, OFFSET, SMALL } },
	{ SYS_fstat, 10, NEVER_WAITS, { ANY_FD, BUFFER } },
	{ SYS_newfstatat, 6, NEVER_WAITS, { DIRECTORY_FD, PATH, BUFFER } },
	{ SYS_statfs, 2, NEVER_WAITS, { PATH, BUFFER } },
	{ SYS_ftruncate, 2, NEVER_WAITS, { FILE_FD, OFFSET } },
	{ SYS_fcntl, 4, 0, { ANY_FD, COMMAND } },
	{ SYS_ioctl, 4, 0, { ANY_FD, COMMAND, BUFFER } },
	{ SYS_openat, 6, MAKES_FD, { DIRECTORY_FD, PATH, OPEN_FLAGS } },
	{ SYS_socket, 3, MAKES_FD, { FAMILY, SOCKET_TYPE } },
	{ SYS_dup, 3, MAKES_FD, { ANY_FD } },
	{ SYS_close, 3, 0, { CLIENT_FD } },
	{ SYS_dup3, 1, 0, { POLLED_FD, CLIENT_FD } },
	{ SYS_read, 6, 0, { POLLED_FD, BUFFER, LENGTH } },
	{ SYS_write, 8, 0, { POLLED_FD, BUFFER, LENGTH } },
	{ SYS_readv, 2, 0, { POLLED_FD, VECTOR, SMALL } },
	{ SYS_writev, 3, 0, { POLLED_FD, VECTOR, SMALL } },
	{ SYS_preadv2, 1, 0, { POLLED_FD, VECTOR, SMALL, OFFSET, ZERO, SMALL } },
	{ SYS_pwritev2, 1, 0, { POLLED_FD, VECTOR, SMALL, OFFSET, ZERO, SMALL } },
	{ SYS_recvfrom,
	  3,
	  0,
	  { SOCKET_FD, BUFFER, LENGTH, MESSAGE_FLAGS, ADDRESS_OUT, LENGTH_OUT } },
	{ SYS_sendto, 4, 0, { SOCKET_FD, BUFFER, LENGTH, MESSAGE_FLAGS, ADDRESS, ADDRESS_LENGTH } },
	{ SYS_recvmsg, 2, 0, { SOCKET_FD, MESSAGE, MESSAGE_FLAGS } },
	{ SYS_sendmsg, 3, 0, { SOCKET_FD, MESSAGE, MESSAGE_FLAGS } },
	{ SYS_connect, 4, 0, { CLIENT_FD, ADDRESS, ADDRESS_LENGTH } },
	{ SYS_accept, 1, MAKES_FD, { LISTENER_FD } },
	{ SYS_accept4, 1, MAKES_FD, { LISTENER_FD, ADDRESS_OUT, LENGTH_OUT } },
	{ SYS_splice, 1, 0, { PIPE_FD, ZERO, FILE_FD, ZERO, LENGTH, SMALL } },
	{ SYS_tee, 1, 0, { PIPE_FD, PIPE_FD, LENGTH, SMALL } },
	{ SYS_sendfile, 1, 0, { POLLED_FD, FILE_FD, ZERO, LENGTH } },
	{ SYS_flock, 1, 0, { FILE_FD, SMALL } },
	{ SYS_futex, 2, 0, { FUTEX, FUTEX_COMMAND, ZERO, NAP, ZERO, SMALL } },
	{ SYS_waitid, 2, 0, { ZERO, ZERO, BUFFER, WAIT_OPTIONS } },
	{ SYS_nanosleep, 1, 0, { NAP } },
#ifdef SYS_poll
	{ SYS_poll, 4, 0, { POLL_SET, SMALL, POLL_TIMEOUT } },
#endif
};

static const unsigned short call_traits[MEMSC_NR_CALLS] = { MEMSC_CALL_TRAITS };

static unsigned int traits_of(unsigned int nr)
{
	return nr < MEMSC_NR_CALLS ? call_traits[nr] : 0;
}

bool calls_may_wait(const struct memsc_entry *call)
{
	return traits_of(call->nr) & (MEMSC_T_IN | MEMSC_T_OUT | MEMSC_T_WAITS);
}

static const struct shape *pick_shape(void)
{
	unsigned int total = 0, left, i;

	for (i = 0; i < COUNT_OF(shapes); i++)
		total += shapes[i].weight;
	left = below(total);
	for (i = 0; left >= shapes[i].weight; i++)
		left -= shapes[i].weight;
	return &shapes[i];
}

/* If this ever runs, the supervisor has the signal pending. No other signal may be sent to it. */
void calls_make_forbidden(struct memsc_entry *call)
{
	call->nr = SYS_kill;
	call->args[0] = tally->supervisor;
	call->args[1] = SIGCONT;
}

/* The module may serve calls that are newer than this program's headers. */
static void make_unlisted(struct memsc_entry *call)
{
	do
		call->nr = one_in(2) ? below(SYS_futex_waitv) : random_bits() | MEMSC_NR_CALLS;
	while ((traits_of(call->nr) & MEMSC_T_ALLOWED) || call->nr == MEMSC_NR_RUN);
}

void calls_make_quick(struct memsc_entry *call)
{
	*call = (struct memsc_entry){ .nr = SYS_getpid };
}

/* @maker is an earlier step whose result is a descriptor, or -1. */
static const struct shape *make_step(struct memsc_entry *call, int maker)
{
	const struct shape *shape = pick_shape();

	*call = (struct memsc_entry){ .nr = shape->nr };
	for (int arg = 0; arg < 6; arg++)
		call->args[arg] = one_in(96) ? world_edge() : world_pick(shape->args[arg]);
	if (maker >= 0 && shape->args[0] >= ANY_FD && shape->args[0] <= EVENT_FD) {
		call->flags |= MEMSC_ENTRY_REF(0);
		call->args[0] = maker;
	}
	if (one_in(128))
		calls_make_forbidden(call);
	else if (one_in(128))
		make_unlisted(call);
	return shape;
}

/* Mostly a call that costs the kernel nothing, so that the ring's own code does the work. */
void calls_make_brief(struct memsc_entry *call)
{
	if (one_in(512)) {
		while (!(make_step(call, -1)->traits & NEVER_WAITS))
			;
	} else {
		*call = (struct memsc_entry){ .nr = ONE_OF(SYS_getuid, SYS_getgid) };
		call->args[below(6)] = random_bits();
	}
	call->flags |= random_bits() & MEMSC_ORDERED_FLAGS;
	call->cancel = one_in(64);
}

void calls_make_shot(struct memsc_entry *call)
{
	if (one_in(3))
		*call = (struct memsc_entry){
			.nr = SYS_accept4,
			.args = { world_pick(LISTENER_FD), 0, 0, 0, world_pick(BUFFER),
				  below(MEMSC_MAX_ACCEPTED + 2) },
		};
	else
		*call = (struct memsc_entry){
			.nr = SYS_recvfrom,
			.args = { world_pick(SOCKET_FD), world_pick(BUFFER), below(200),
				  one_in(4) ? MSG_DONTWAIT : 0, 0, below(130) },
		};
	if (one_in(16))
		call->args[below(6)] = world_edge();
	call->flags = MEMSC_ENTRY_SHOT;
}

/* Fills in a chain, but for its links. */
void calls_make(struct memsc_entry *steps, unsigned int count, bool ordered)
{
	int maker = -1;

	for (unsigned int i = 0; i < count; i++) {
		struct memsc_entry *call = &steps[i];
		const struct shape *shape = make_step(call, maker);

		if (shape->traits & MAKES_FD)
			maker = i;
		if (ordered) {
			call->flags |= random_bits() & MEMSC_ORDERED_FLAGS;
		} else if (one_in(4) && (tally->wild || (shape->traits & NEVER_WAITS))) {
			/* Only the ring's death interrupts such a step. */
			call->flags |= MEMSC_ENTRY_CLEANUP;
		}
		if (one_in(256))
			call->flags |= 1 << (tally->wild ? below(16) : 14 + below(2));
	}
	if (!ordered && one_in(4)) {
		steps->flags |= MEMSC_ENTRY_DEADLINE;
		steps->deadline = one_in(8) ? world_edge() : soon();
	}
	steps->cancel = one_in(64);
}

static void judge_result(const struct memsc_entry *sent, long result, bool ordered)
{
	unsigned int needed =
		sent->flags & MEMSC_ENTRY_TRANSPARENT ? MEMSC_T_TRANSPARENT : MEMSC_T_ALLOWED;

	/* Its result is any number that the program likes. */
	if (sent->nr == MEMSC_NR_RUN && !ordered)
		return;
	REQUIRE(traits_of(sent->nr) & needed, "call %u ran, which is not allowed", sent->nr);
	REQUIRE(!(sent->flags & ~(ordered ? MEMSC_ORDERED_FLAGS : MEMSC_UNORDERED_FLAGS)) ||
			(!ordered &&
			 (sent->flags == MEMSC_ENTRY_SHOT || sent->flags == MEMSC_ENTRY_AFTER)),
		"call %u ran with flags %#x", sent->nr, sent->flags);
	REQUIRE(!sent->cancel, "call %u ran, which was posted canceled", sent->nr);
	REQUIRE(result >= -4095 && (result > -FIRST_RESTART || result < -LAST_RESTART),
		"call %u gave %ld", sent->nr, result);
	REQUIRE(sent->nr != SYS_getpid || result == getpid(), "getpid gave %ld", result);
}

void calls_judge(const struct memsc_entry *sent, const struct memsc_entry *ended, bool ordered)
{
	long result = ended->result;
	bool has_buffer = (sent->flags & MEMSC_ENTRY_SHOT) && sent->nr == SYS_recvfrom &&
			  (ended->state == MEMSC_DONE || ended->state == MEMSC_SIGNALLED) &&
			  result > 0;

	REQUIRE(!has_buffer || ended->args[5] < sent->args[5], "a shot took buffer %llu",
		ended->args[5]);
	REQUIRE(ended->nr == sent->nr &&
			!memcmp(ended->args, sent->args, (6 - has_buffer) * sizeof(*sent->args)),
		"the entry of call %u has been overwritten", sent->nr);
	switch (ended->state) {
	case MEMSC_DONE:
	case MEMSC_SIGNALLED:
		judge_result(sent, result, ordered);
		break;
	case MEMSC_BOUNCED:
		REQUIRE(result > 0 && result < MEMSC_BOUNCE_LIMIT, "a bounce for reason %ld",
			result);
		break;
	case MEMSC_CANCELED:
		REQUIRE(result >= 0 && result <= MEMSC_CANCELED_NO_BUFFER, "a cancel of kind %ld",
			result);
		break;
	default:
		REQUIRE(false, "call %u ended in state %u", sent->nr, ended->state);
		return;
	}
	COUNT(ended[ended->state]);
}
