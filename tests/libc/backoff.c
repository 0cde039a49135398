// SPDX-License-Identifier: MIT
/* The arithmetic of the default policy, apart from any ring or clock. */
#include <kselftest_harness.h>

#include "policy.c"

const unsigned short memsc_call_traits[MEMSC_NR_CALLS] = { MEMSC_CALL_TRAITS };
struct memsc_config memsc_config;

static struct memsc_thread thread;

/* Returns the length of the rest that slow calls lead to. */
static unsigned int exhaust_credit(void)
{
	thread.rest = 0;
	for (int calls = 0; calls < 1000 && !thread.rest; calls++)
		memsc_policy_charge(&thread, MEMSC_COST_COLD, MEMSC_TRAP_SPARSE);
	return thread.rest;
}

TEST(rests_double_up_to_a_limit)
{
	for (unsigned int rest = SHORTEST_REST; rest <= LONGEST_REST; rest *= 2)
		EXPECT_EQ(rest, exhaust_credit());
	EXPECT_EQ(LONGEST_REST, exhaust_credit());
	EXPECT_EQ(MEMSC_TRAP_SPARSE, thread.rest_reason);
}

TEST(a_long_run_of_quick_calls_makes_rests_short_again)
{
	exhaust_credit();
	exhaust_credit();
	for (int i = 0; i < MEMSC_FULL_CREDIT; i++)
		memsc_policy_earn(&thread);
	EXPECT_EQ(SHORTEST_REST, exhaust_credit());
}

/* Returns how many calls trap if the core is taken for the first @busy of them. */
static unsigned int trapped_when_crowded_for(unsigned int busy, unsigned int *tries)
{
	unsigned int trapped = 0;

	memsc_policy_reset(&thread);
	for (*tries = 0; trapped < busy; ++*tries) {
		memsc_policy_bounced(&thread, __NR_read, 3, MEMSC_BOUNCE_CROWDED);
		trapped += 1 + thread.rest;
	}
	return trapped;
}

TEST(forwarding_resumes_soon_after_a_core_is_free_again)
{
	unsigned int tries;

	for (unsigned int busy = 1; busy < 1000000; busy *= 3)
		EXPECT_LE(trapped_when_crowded_for(busy, &tries), busy + busy / 4 + 40);
}

TEST(a_core_that_stays_taken_is_seldom_asked_for)
{
	unsigned int tries;

	trapped_when_crowded_for(1000000, &tries);
	EXPECT_LT(tries, 50);
	EXPECT_EQ(LONGEST_REST, thread.rest);
}

TEST(a_long_steady_stream_outlasts_a_run_of_slow_calls)
{
	for (int i = 0; i < 10000; i++)
		memsc_policy_earn(&thread);
	for (int i = 0; i < 20; i++)
		memsc_policy_charge(&thread, MEMSC_COST_COLD + MEMSC_COST_SLEEP, MEMSC_TRAP_SPARSE);
	EXPECT_EQ(0, thread.rest);
	EXPECT_EQ(SHORTEST_REST, exhaust_credit());
}

TEST(an_occasional_slow_call_causes_no_rest)
{
	for (int i = 1; i < 100000; i++) {
		memsc_policy_earn(&thread);
		if (i % 200 == 0)
			memsc_policy_charge(&thread, MEMSC_COST_COLD + MEMSC_COST_SLEEP,
					    MEMSC_TRAP_SPARSE);
	}
	EXPECT_EQ(0, thread.rest);
}

TEST(always_rests_only_when_no_call_could_be_served)
{
	memsc_config.always = true;
	EXPECT_EQ(0, exhaust_credit());
	memsc_policy_bounced(&thread, __NR_read, 3, MEMSC_BOUNCE_WOULD_BLOCK);
	EXPECT_EQ(0, thread.rest);
	EXPECT_EQ(NULL, memsc_policy_hint(&thread, memsc_traits(__NR_read), 3));
	memsc_policy_bounced(&thread, __NR_read, 3, MEMSC_BOUNCE_TRACED);
	EXPECT_EQ(SHORTEST_REST, thread.rest);
}

/* Makes @calls calls that get @bounce if posted. Returns how many were. */
static int posts_among(int calls, long nr, int fd, unsigned int bounce)
{
	int posts = 0;

	while (calls--) {
		struct memsc_hint *hint = memsc_policy_hint(&thread, memsc_traits(nr), fd);

		if (hint && memsc_policy_follow(hint, nr))
			continue;
		posts++;
		if (bounce)
			memsc_policy_bounced(&thread, nr, fd, bounce);
	}
	return posts;
}

TEST(a_descriptor_that_keeps_blocking_is_seldom_tried)
{
	EXPECT_LT(posts_among(1000, __NR_read, 3, MEMSC_BOUNCE_WOULD_BLOCK), 15);
	EXPECT_EQ(10, posts_among(10, __NR_write, 3, 0));
	EXPECT_EQ(10, posts_among(10, __NR_read, 3 + MEMSC_FD_HINTS, 0));
	EXPECT_GE(posts_among(1000, __NR_read, 3, 0), 1000 - LONGEST_HINT);
}

TEST(closing_a_terminal_clears_its_number)
{
	EXPECT_LT(posts_among(1000, __NR_write, 1, MEMSC_BOUNCE_FILE), 15);
	EXPECT_EQ(0, posts_among(1, __NR_read, 1, MEMSC_BOUNCE_FILE));
	posts_among(1, __NR_close, 1, MEMSC_BOUNCE_FILE);
	EXPECT_EQ(10, posts_among(10, __NR_write, 1, 0));
}

TEST(one_bad_path_does_not_condemn_its_directory)
{
	posts_among(100, __NR_openat, 3, MEMSC_BOUNCE_FILE);
	EXPECT_EQ(10, posts_among(10, __NR_openat, 3, 0));
}

TEST_HARNESS_MAIN
