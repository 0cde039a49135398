// SPDX-License-Identifier: MIT
/* For test_three_cpus.py, in a guest whose dedicated core, CPU 1, is nohz_full. */
#include <sys/socket.h>

#include "../kmod/raw.h"

#define GRACE_PERIODS 20

RING_FIXTURE(tickless)

/* RCU sends these to a core that reports no quiescent state, once it has waited for long. */
static long reschedules(void)
{
	FILE *interrupts = fopen("/proc/interrupts", "r");
	char line[256];
	long count = -1;

	while (fgets(line, sizeof(line), interrupts))
		sscanf(line, " RES: %*d %ld", &count);
	fclose(interrupts);
	if (count < 0)
		errx(1, "no count of reschedules");
	return count;
}

/* Closing a packet socket waits for a grace period. */
static long reschedules_in_grace_periods(struct raw *ring)
{
	long before = reschedules();

	for (int i = 0; i < GRACE_PERIODS; i++) {
		if (close(socket(AF_PACKET, SOCK_RAW, 0)))
			err(1, "cannot use a packet socket");
		if (raw_call(ring, CALL(getpid)) != getpid())
			errx(1, "a call was not served");
	}
	return reschedules() - before;
}

TEST_F(tickless, a_poller_does_not_have_to_be_interrupted_for_rcu)
{
	pin_to(0);
	set_parameter(poll_us, 1000000);
	await_polling(RING);
	EXPECT_GT(GRACE_PERIODS / 2, reschedules_in_grace_periods(RING));
}

TEST_F(tickless, nor_does_a_scanner)
{
	struct raw watched;

	pin_to(0);
	raw_open(&watched, MEMSC_RING_WATCHED, 64);
	ASSERT_EQ(getpid(), raw_call(&watched, CALL(getpid)));
	EXPECT_GT(GRACE_PERIODS / 2, reschedules_in_grace_periods(&watched));
}

TEST_HARNESS_MAIN
