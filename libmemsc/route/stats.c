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
	[MEMSC_BOUNCE_QUOTA] = "the process has a CPU quota or limit",
	[MEMSC_BOUNCE_NO_GAIN] = "deferring its sends had not paid",
	[MEMSC_BOUNCE_AFTER] = "the serial call before it had trapped",
	[MEMSC_BOUNCE_CLOSES] = "threads close each other's sockets unseen",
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
	[MEMSC_TRAP_NO_CHANNEL] = "no memory or address space for deferred sends",
	[MEMSC_TRAP_NO_DEVICE] = "/dev/memsc is missing where the program runs",
	[MEMSC_DEFERRED] = "deferred",
};

const char *memsc_outcome_text(unsigned int outcome)
{
	if (outcome < MEMSC_OUTCOMES && outcome_texts[outcome])
		return outcome_texts[outcome];
	return "a reason that only a newer module knows";
}

const char *memsc_unmet_text(enum memsc_unmet unmet)
{
	switch (unmet) {
	case MEMSC_UNMET_PRELOAD:
		return "a launcher cleared LD_PRELOAD, so memsc cannot serve the program that it starts";
	case MEMSC_UNMET_METHOD:
		return "a child is static, Go, setuid or the like, so memsc cannot serve it or count its calls";
	case MEMSC_UNMET_LIBRARY:
		return "a child cannot read memsc's library, since it has another user or root directory";
	case MEMSC_UNMET_GLIBC_THREADS:
		return "--threads cannot schedule the threads of a glibc program; build it with memsc-gcc";
	default:
		return "--threads left threads ordinary: a seccomp filter, a limit or the like is in the way";
	}
}

__u64 memsc_stats_total(const struct memsc_stats *stats, unsigned int outcome)
{
	__u64 sum = 0;

	for (int shard = 0; shard < MEMSC_STATS_SHARDS; shard++)
		sum += __atomic_load_n(&stats->counts[shard][outcome], __ATOMIC_RELAXED);
	return sum;
}

/* For the reasons why a thread that does not forward has not deferred a TCP send. */
static const char *const send_advice[MEMSC_OUTCOMES] = {
	[MEMSC_BOUNCE_CALL] = "to defer sends, take them out of the module's parameter deny",
	[MEMSC_BOUNCE_SECCOMP] = "to defer sends, let the filter allow them and memsc's own calls",
	[MEMSC_BOUNCE_TRACED] = "to defer sends, detach the debugger or strace",
	[MEMSC_BOUNCE_AUDIT] = "no sends are deferred while there are audit rules for system calls",
	[MEMSC_BOUNCE_CROWDED] = "to defer sends, keep a dedicated core free; see memsc doctor",
	[MEMSC_BOUNCE_DISABLED] =
		"to defer sends, set the module's parameters enabled and sends to Y",
	[MEMSC_BOUNCE_QUOTA] = "replace the CPU quota by a cpuset, or lift RLIMIT_CPU",
	[MEMSC_BOUNCE_NO_GAIN] =
		"sends are too small a part of the work; --sends defer defers them anyway",
	[MEMSC_BOUNCE_CLOSES] = "to defer sends, close sockets with the C library's close()",
	[MEMSC_TRAP_LIGHT_LOAD] =
		"sends are deferred once the program fills its core, or with --sends defer",
	[MEMSC_TRAP_NO_CHANNEL] =
		"to defer sends, lift 'ulimit -v', or raise the module's user_memory_kb",
};

unsigned int memsc_stats_advise(const struct memsc_stats *stats,
				const char *lines[MEMSC_ADVICE_LINES])
{
	unsigned int commonest = 0;
	__u64 most = 0;

	if (memsc_stats_total(stats, MEMSC_FORWARDED) || memsc_stats_total(stats, MEMSC_DEFERRED) ||
	    !memsc_stats_total(stats, MEMSC_TRAP_UNCONFINED))
		return 0;
	for (unsigned int reason = 1; reason < MEMSC_DEFERRED; reason++) {
		if (send_advice[reason] && memsc_stats_total(stats, reason) > most) {
			most = memsc_stats_total(stats, reason);
			commonest = reason;
		}
	}
	/* Forwarding would only slow a server down. */
	if (commonest) {
		lines[0] = send_advice[commonest];
		return 1;
	}
	lines[0] = "by default memsc defers the TCP sends of a busy program, and leaves the rest";
	lines[1] = "to forward calls, " MEMSC_UNCONFINED_ADVICE;
	return 2;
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

static void put_line(struct memsc_text *text, const char *label, const char *line)
{
	memsc_put(text, "memsc: ");
	memsc_put(text, label);
	memsc_put(text, line);
	memsc_put_char(text, '\n');
}

size_t memsc_stats_format(const struct memsc_stats *stats, const char *commonest,
			  char text[MEMSC_STATS_TEXT_SIZE])
{
	struct memsc_text out = { text, text + MEMSC_STATS_TEXT_SIZE };
	__u64 forwarded = memsc_stats_total(stats, MEMSC_FORWARDED);
	__u64 deferred = memsc_stats_total(stats, MEMSC_DEFERRED);
	const char *advice[MEMSC_ADVICE_LINES];
	unsigned int lines = memsc_stats_advise(stats, advice);
	__u64 trapped = 0;

	for (unsigned int reason = 1; reason < MEMSC_DEFERRED; reason++)
		trapped += memsc_stats_total(stats, reason);
	put_count(&out, forwarded, "forwarded");
	put_share(&out, forwarded, forwarded + deferred + trapped);
	put_count(&out, deferred, "deferred");
	put_share(&out, deferred, forwarded + deferred + trapped);
	put_count(&out, trapped, "trapped\n");

	for (unsigned int reason = 1; reason < MEMSC_DEFERRED; reason++) {
		__u64 count = memsc_stats_total(stats, reason);

		if (!count)
			continue;
		put_count(&out, count, "  ");
		memsc_put(&out, memsc_outcome_text(reason));
		memsc_put_char(&out, '\n');
	}
	if (commonest)
		put_line(&out, "trapped most: ", commonest);
	for (unsigned int i = 0; i < lines; i++)
		put_line(&out, "", advice[i]);
	for (int unmet = 0; unmet < MEMSC_UNMET_KINDS; unmet++)
		if (stats->unmet >> unmet & 1)
			put_line(&out, "", memsc_unmet_text(unmet));
	return out.at - text;
}
