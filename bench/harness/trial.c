// SPDX-License-Identifier: MIT
#include "trial.h"

#include <memsc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "machine.h"

#define WARM_UP_NS 8000000
#define TIMED_NS 50000000
#define TIME_LIMIT_S 300

struct trial {
	struct sample *best;
	int round;
	bool uses_ring;
	/* For trial_next(). */
	long count;
	bool timing;
	/* As they were at the start. */
	int64_t started, idle_read, idle_ns;
	struct memsc_counters counters;
};

void trial_start(struct trial *trial)
{
	trial->idle_ns = machine_idle_ns();
	trial->idle_read = bench_now();
	if (trial->uses_ring)
		bench_expect("memsc_get_counters", memsc_get_counters(&trial->counters), 0);
	trial->started = bench_now();
}

static int64_t busy_since_start(const struct trial *trial)
{
	int64_t idle = machine_idle_ns();
	int64_t span = bench_now() - trial->idle_read;
	int64_t busy = span * sysconf(_SC_NPROCESSORS_ONLN) - (idle - trial->idle_ns);

	if (idle < 0)
		return -1;
	return busy > 0 ? busy : 0;
}

static bool record(struct trial *trial, long operations, int64_t counted, int64_t left_out)
{
	struct sample sample = { .elapsed_ns = counted, .operations = operations };

	memcpy(sample.values, trial->best->values, sizeof(sample.values));
	sample.cpu_ns = busy_since_start(trial);
	if (sample.cpu_ns > 0)
		sample.cpu_ns = sample.cpu_ns > left_out ? sample.cpu_ns - left_out : 0;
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

void trial_stop(struct trial *trial, long operations)
{
	record(trial, operations, bench_now() - trial->started, 0);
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
	if (trial->count <= batch || elapsed < bench_size(WARM_UP_NS)) {
		trial->count = trial->count ? trial->count * 2 : batch;
		trial->started = bench_now();
		return trial->count;
	}
	trial->count = (trial->count * bench_size(TIMED_NS) / elapsed / batch + 1) * batch;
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

void trial_value_at(struct trial *trial, int index, double value)
{
	trial->best->values[index] = value;
}

int trial_round(const struct trial *trial)
{
	return trial->round;
}

void trial_skip(struct trial *trial, const char *reason, ...)
{
	va_list arguments;

	va_start(arguments, reason);
	vsnprintf(trial->best->skipped, sizeof(trial->best->skipped), reason, arguments);
	va_end(arguments);
	_exit(0);
}

static void run_in_child(const struct variant *variant, int round, struct sample *sample)
{
	struct trial trial = {
		.best = sample,
		.round = round,
		.uses_ring = variant->flags & VARIANT_RING,
	};

	alarm(TIME_LIMIT_S);
	if ((variant->flags & VARIANT_TWO_CPUS) && machine.cpus < 2)
		trial_skip(&trial, "it needs two CPUs");
	if (trial.uses_ring)
		bench_register();
	if (!(variant->flags & VARIANT_UNPINNED))
		bench_pin(machine.caller_cpu);
	variant->run(&trial, variant);
}

void trial_run(const struct variant *variant, int round, struct sample *sample)
{
	struct sample *shared = bench_shared(sizeof(*shared));
	pid_t child = bench_fork();

	if (!child) {
		run_in_child(variant, round, shared);
		_exit(0);
	}
	bench_reap(child, variant->name);
	*sample = *shared;
	munmap(shared, sizeof(*shared));
}
