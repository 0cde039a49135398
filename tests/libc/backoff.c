// SPDX-License-Identifier: MIT
/* The arithmetic of backing off, apart from any ring or CPU. */
#include <kselftest_harness.h>

#include "policy.c"

struct memsc_config memsc_config = { .affinity_matters = true };
unsigned int memsc_unconfined_reason = MEMSC_TRAP_UNCONFINED;

static struct memsc_thread thread = { .mode = MEMSC_MODE_SLEEP };
static enum memsc_mode place = MEMSC_MODE_SLEEP;

enum memsc_mode memsc_affinity_mode(enum memsc_mode unknown __attribute__((unused)))
{
	return place;
}

void memsc_stop_forwarding(struct memsc_thread *owner __attribute__((unused)))
{
}

void memsc_ring_replace(struct memsc_thread *owner __attribute__((unused)))
{
}

/* Returns the length of the back-off, if the first call after a review gets this bounce. */
static int backoff_after(unsigned int bounce)
{
	memsc_policy_review(&thread);
	memsc_policy_bounced(&thread, bounce);
	return thread.backoff;
}

TEST(backoffs_double_up_to_a_limit)
{
	for (int calls = SHORTEST_BACKOFF; calls <= MEMSC_REVIEW_CALLS; calls *= 2)
		EXPECT_EQ(calls, backoff_after(MEMSC_BOUNCE_TRACED));
	EXPECT_EQ(MEMSC_REVIEW_CALLS, backoff_after(MEMSC_BOUNCE_TRACED));
	EXPECT_EQ(MEMSC_BOUNCE_TRACED, thread.backoff_reason);
}

TEST(a_long_run_of_forwarded_calls_makes_backoffs_short_again)
{
	backoff_after(MEMSC_BOUNCE_TRACED);
	backoff_after(MEMSC_BOUNCE_TRACED);
	memsc_policy_review(&thread);
	EXPECT_EQ(SHORTEST_BACKOFF, backoff_after(MEMSC_BOUNCE_TRACED));
}

TEST(so_does_a_short_run_between_two_bounces)
{
	backoff_after(MEMSC_BOUNCE_CROWDED);
	memsc_policy_review(&thread);
	thread.until_review -= GOOD_RUN;
	memsc_policy_bounced(&thread, MEMSC_BOUNCE_CROWDED);
	EXPECT_EQ(SHORTEST_CHEAP_BACKOFF, thread.backoff);
}

TEST(a_bounce_of_one_call_causes_no_backoff)
{
	EXPECT_EQ(0, backoff_after(MEMSC_BOUNCE_WOULD_BLOCK));
	EXPECT_EQ(0, backoff_after(MEMSC_BOUNCE_FILE));
}

TEST(protection_keys_cause_a_backoff_only_if_they_go_on_bouncing)
{
	EXPECT_EQ(0, backoff_after(MEMSC_BOUNCE_PKEYS));
	for (int i = 1; i < MAX_CONTEXT_BOUNCES; i++) {
		thread.until_review--;
		memsc_policy_bounced(&thread, MEMSC_BOUNCE_PKEYS);
	}
	EXPECT_EQ(SHORTEST_BACKOFF, thread.backoff);
	EXPECT_EQ(MEMSC_BOUNCE_PKEYS, thread.backoff_reason);
}

TEST(only_context_bounces_in_a_row_cause_a_backoff)
{
	memsc_policy_review(&thread);
	for (int i = 0; i < 3 * MAX_CONTEXT_BOUNCES; i++) {
		thread.until_review -= 2;
		memsc_policy_bounced(&thread, MEMSC_BOUNCE_CONTEXT);
	}
	for (int i = 1; i < MAX_CONTEXT_BOUNCES; i++) {
		EXPECT_EQ(0, thread.backoff);
		thread.until_review--;
		memsc_policy_bounced(&thread, MEMSC_BOUNCE_CONTEXT);
	}
	EXPECT_EQ(SHORTEST_BACKOFF, thread.backoff);
	EXPECT_EQ(MEMSC_BOUNCE_NO_WORKER, thread.backoff_reason);
}

TEST(forwarding_resumes_soon_after_a_core_is_free_again)
{
	for (int busy = 1; busy < 1000000; busy *= 3) {
		int trapped = 0;

		memsc_policy_reset(&thread);
		while (trapped < busy)
			trapped += 1 + backoff_after(MEMSC_BOUNCE_CROWDED);
		EXPECT_LE(trapped, busy + busy / 4 + 40);
	}
	EXPECT_EQ(MEMSC_REVIEW_CALLS, thread.backoff);
}

TEST(an_unconfined_thread_is_reviewed_soon_and_then_seldom)
{
	place = MEMSC_MODE_TRAP;
	EXPECT_EQ(MEMSC_TRAP_UNCONFINED, memsc_policy_review(&thread));
	EXPECT_EQ(SHORTEST_CHEAP_BACKOFF, thread.backoff);
	for (int reviews = 0; reviews < 30; reviews++)
		memsc_policy_review(&thread);
	EXPECT_EQ(LONGEST_UNCONFINED_BACKOFF, thread.backoff);
}

TEST(without_isolated_cpus_or_deferred_sends_one_review_is_enough)
{
	memsc_config.sends = MEMSC_SENDS_DIRECT;
	memsc_config.affinity_matters = false;
	EXPECT_EQ(MEMSC_TRAP_UNCONFINED, memsc_policy_review(&thread));
	EXPECT_EQ(ENDLESS_BACKOFF, thread.backoff);
}

TEST_HARNESS_MAIN
