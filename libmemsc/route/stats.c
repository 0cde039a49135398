// SPDX-License-Identifier: MIT
#include "stats.h"

#include "text.h"

#define COUNT_WIDTH 10

static const char *const outcome_texts[MEMSC_OUTCOMES] = {
	[MEMSC_FORWARDED] = "forwarded",
	[MEMSC_BOUNCE_INVALID] = "the module rejected the entry",
	[MEMSC_BOUNCE_CALL] = "the module does not serve the call",
	[MEMSC_BOUNCE_CONTEXT] = "the thread's context had changed",
	[MEMSC_BOUNCE_SECCOMP] = "a seccomp filter stands in the way",
	[MEMSC_BOUNCE_TRACED] = "the thread is being traced",
	[MEMSC_BOUNCE_AUDIT] = "system calls are being audited",
	[MEMSC_BOUNCE_PKEYS] = "the process uses protection keys",
	[MEMSC_BOUNCE_FILE] = "the file depends on the calling thread",
	[MEMSC_BOUNCE_WOULD_BLOCK] = "the call would block",
	[MEMSC_BOUNCE_CROWDED] = "no core to spare",
	[MEMSC_BOUNCE_NO_WORKER] = "no worker could be started",
	[MEMSC_BOUNCE_DISABLED] = "the module has been switched off",
	[MEMSC_BOUNCE_QUOTA] = "the process has a CPU quota",
	[MEMSC_BOUNCE_NO_GAIN] = "deferring its sends had not paid",
	[MEMSC_TRAP_NOT_TRANSPARENT] = "the call is never forwarded",
	[MEMSC_TRAP_UNCONFINED] = "the thread is not confined to isolated CPUs",
	[MEMSC_TRAP_ALONE] = "no other thread could have run meanwhile",
	[MEMSC_TRAP_NO_MODULE] = "the module is not loaded",
	[MEMSC_TRAP_NO_PERMISSION] = "no permission to open /dev/memsc",
	[MEMSC_TRAP_NO_RING] = "no ring could be made",
	[MEMSC_TRAP_SIGNAL] = "a signal interrupted the call",
	[MEMSC_TRAP_SUSPENDED] = "the caller shares another's memory (vfork)",
	[MEMSC_TRAP_HANDLERS] = "too many different signal handlers",
	[MEMSC_TRAP_BATCHED] = "one trap made a batch of calls",
	[MEMSC_TRAP_LIGHT_LOAD] = "the program had time to make its own sends",
	[MEMSC_TRAP_DIRECT] = "the send was better made directly",
	[MEMSC_TRAP_NO_CHANNEL] = "no memory for deferred sends",
	[MEMSC_DEFERRED] = "deferred",
};

const char *memsc_outcome_text(unsigned int outcome)
{
	if (outcome < MEMSC_OUTCOMES && outcome_texts[outcome])
		return outcome_texts[outcome];
	return "a reason that only a newer module knows";
}

static __u64 total(const struct memsc_stats *stats, unsigned int outcome)
{
	__u64 sum = 0;

	for (int shard = 0; shard < MEMSC_STATS_SHARDS; shard++)
		sum += __atomic_load_n(&stats->counts[shard][outcome], __ATOMIC_RELAXED);
	return sum;
}

static void put_count(struct memsc_text *text, __u64 count, const char *label)
{
	memsc_put(text, "memsc: ");
	memsc_put_number(text, count, COUNT_WIDTH);
	memsc_put_char(text, ' ');
	memsc_put(text, label);
}

/* Rounds down, so that 100.0% means all. */
static void put_share(struct memsc_text *text, __u64 part, __u64 whole)
{
	__u64 tenths = whole ? part * 1000 / whole : 0;

	memsc_put(text, " (");
	memsc_put_number(text, tenths / 10, 0);
	memsc_put_char(text, '.');
	memsc_put_number(text, tenths % 10, 0);
	memsc_put(text, "%)\n");
}

size_t memsc_stats_format(const struct memsc_stats *stats, char text[MEMSC_STATS_TEXT_SIZE])
{
	struct memsc_text out = { text, text + MEMSC_STATS_TEXT_SIZE };
	__u64 forwarded = total(stats, MEMSC_FORWARDED);
	__u64 deferred = total(stats, MEMSC_DEFERRED);
	__u64 trapped = 0;

	for (unsigned int reason = 1; reason < MEMSC_DEFERRED; reason++)
		trapped += total(stats, reason);
	put_count(&out, forwarded, "forwarded");
	put_share(&out, forwarded, forwarded + deferred + trapped);
	put_count(&out, deferred, "deferred");
	put_share(&out, deferred, forwarded + deferred + trapped);
	put_count(&out, trapped, "trapped\n");

	for (unsigned int reason = 1; reason < MEMSC_DEFERRED; reason++) {
		__u64 count = total(stats, reason);

		if (!count)
			continue;
		put_count(&out, count, "  ");
		memsc_put(&out, memsc_outcome_text(reason));
		memsc_put_char(&out, '\n');
	}
	if (!forwarded && !deferred && total(stats, MEMSC_TRAP_UNCONFINED))
		memsc_put(&out, "memsc: to forward calls, " MEMSC_UNCONFINED_ADVICE "\n");
	return out.at - text;
}
