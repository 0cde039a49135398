// SPDX-License-Identifier: MIT
#include "trial.h"

#include <memsc.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "load.h"

#define WARM_UP_NS 8000000
#define TIMED_NS 50000000
#define TIME_LIMIT_S 300

/* What the processes of one trial share with the harness. */
struct shared {
	struct sample samples[2];
	atomic_int arrivals;
};

struct trial {
	struct sample *best;
	int round;
	bool uses_ring;
	int copy, copies;
	atomic_int *arrivals;
	/* For trial_next(). */
	long count;
	bool timing;
	/* Readings from trial_start(). */
	int64_t started, busy_ns;
	struct memsc_counters counters;
};

static void meet_other_copy(const struct trial *trial)
{
	int all = ((*trial->arrivals)++ / trial->copies + 1) * trial->copies;

	while (*trial->arrivals < all)
		;
}

void trial_start(struct trial *trial)
{
	meet_other_copy(trial);
	if (!trial->copy)
		trial->busy_ns = load_read().at_return;
	if (trial->uses_ring)
		bench_expect("memsc_get_counters", memsc_get_counters(&trial->counters), 0);
	meet_other_copy(trial);
	trial->started = bench_now();
}

static bool record(struct trial *trial, long operations, int64_t counted, int64_t left_out)
{
	struct sample sample = { .elapsed_ns = counted, .operations = operations };

	memcpy(sample.values, trial->best->values, sizeof(sample.values));
	if (!trial->copy)
		sample.cpu_ns = load_read().at_call - trial->busy_ns - left_out * trial->copies;
	if (trial->uses_ring) {
		struct memsc_counters now;

		bench_expect("memsc_get_counters", memsc_get_counters(&now), 0);
		sample.forwarded = now.served - trial->counters.served;
		sample.calls = sample.forwarded + now.trapped - trial->counters.trapped;
	}
	if (trial->best->operations && sample_time(&sample) >= sample_time(trial->best))
		return false;
	*trial->best = sample;
	return true;
}

bool trial_stop(struct trial *trial, long operations)
{
	return record(trial, operations, bench_now() - trial->started, 0);
}

bool trial_stop_part(struct trial *trial, long operations, int64_t nanoseconds)
{
	return record(trial, operations, nanoseconds, bench_now() - trial->started - nanoseconds);
}

/* The clock is read only between runs, because it can cost more than the calls being timed. */
long trial_next(struct trial *trial, long batch)
{
	int64_t elapsed;

	if (trial->timing) {
		trial_stop(trial, trial->count);
		trial->timing = false;
		trial->count = 0;
		return 0;
	}
	elapsed = bench_now() - trial->started;
	/* The first run pays for page faults and for starting threads, so it predicts nothing. */
	if (trial->count <= batch || elapsed < bench_span(WARM_UP_NS)) {
		trial->count = trial->count ? trial->count * 2 : batch;
		trial->started = bench_now();
		return trial->count;
	}
	trial->count = (trial->count * bench_span(TIMED_NS) / elapsed / batch + 1) * batch;
	trial->timing = true;
	trial_start(trial);
	return trial->count;
}

void trial_forwarded(struct trial *trial, uint64_t forwarded, uint64_t calls)
{
	trial->best->forwarded += forwarded;
	trial->best->calls += calls;
}

void trial_p99(struct trial *trial, double nanoseconds)
{
	trial->best->p99_ns = nanoseconds;
}

void trial_program_cpu(struct trial *trial, int64_t nanoseconds)
{
	trial->best->program_cpu_ns = nanoseconds;
}

void trial_server_load(struct trial *trial, double server_cores, double client_load)
{
	trial->best->server_cores = server_cores;
	trial->best->client_load = client_load;
}

void trial_value_at(struct trial *trial, int index, double value)
{
	trial->best->values[index] = value;
}

void trial_named_value(struct trial *trial, int index, const char *name, double value)
{
	trial->best->names[index] = name;
	trial_value_at(trial, index, value);
}

int trial_round(const struct trial *trial)
{
	return trial->round;
}

bool trial_counts(const struct trial *trial)
{
	return trial->round < 0 || machine.quick;
}

int trial_copy(const struct trial *trial)
{
	return trial->copy;
}

void trial_skip(struct trial *trial, const char *reason, ...)
{
	va_list arguments;

	va_start(arguments, reason);
	vsnprintf(trial->best->skipped, sizeof(trial->best->skipped), reason, arguments);
	va_end(arguments);
	_exit(0);
}

static pid_t start_copy(const struct variant *variant, int round, struct shared *shared, int copy)
{
	struct trial trial = {
		.best = &shared->samples[copy],
		.round = round,
		.uses_ring = variant->flags & VARIANT_RING,
		.copy = copy,
		.copies = variant->flags & VARIANT_TWICE ? 2 : 1,
		.arrivals = &shared->arrivals,
	};
	pid_t child = bench_fork();

	if (child)
		return child;
	alarm(TIME_LIMIT_S);
	if ((variant->flags & (VARIANT_TWO_CPUS | VARIANT_TWICE)) && machine.cpus < 2)
		trial_skip(&trial, "it needs two CPUs");
	if (trial.uses_ring)
		bench_register();
	if (!(variant->flags & VARIANT_UNPINNED))
		bench_pin(copy ? machine.worker_cpu : machine.caller_cpu);
	variant->run(&trial, variant);
	/* An exit would add its work to the time of the copy that is still running. */
	meet_other_copy(&trial);
	_exit(0);
}

/* Reaps whichever copy ends first, since one that has failed leaves the other waiting. */
static void reap_copy(const struct variant *variant)
{
	siginfo_t ended;

	if (waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT))
		die_errno("cannot wait for %s", variant->name);
	bench_reap(ended.si_pid, variant->name);
}

/* Adds to @first the operations that the second copy would do in the same time. */
static void add_copy(struct sample *first, const struct sample *second)
{
	if (first->skipped[0])
		return;
	first->operations += (long)((double)first->elapsed_ns / sample_time(second));
	first->program_cpu_ns += second->program_cpu_ns;
}

void trial_run(const struct variant *variant, int round, struct sample *sample)
{
	struct shared *shared = bench_shared(sizeof(*shared));

	start_copy(variant, round, shared, 0);
	if (variant->flags & VARIANT_TWICE) {
		start_copy(variant, round, shared, 1);
		reap_copy(variant);
	}
	reap_copy(variant);
	*sample = shared->samples[0];
	if (variant->flags & VARIANT_TWICE)
		add_copy(sample, &shared->samples[1]);
	munmap(shared, sizeof(*shared));
}
