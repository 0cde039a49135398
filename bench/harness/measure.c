// SPDX-License-Identifier: MIT
/* Interleaves a benchmark's variants, and turns their samples into rows. */
#include "measure.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "machine.h"
#include "placement.h"
#include "trial.h"

struct series {
	const struct variant *variant;
	struct sample *samples;
	uint64_t forwarded, calls; /* in all rounds, the discarded one too */
};

struct measurement {
	const struct benchmark *benchmark;
	int rounds;
	int count;
	struct series series[BENCH_MAX_LIST + 1]; /* the first times the cache line */
	json_t *lists;
};

static int compare_doubles(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

void bench_sort(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_doubles);
}

double bench_median(double *values, int count)
{
	bench_sort(values, count);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static const char *skip_reason(const struct series *series)
{
	return series->samples[0].skipped[0] ? series->samples[0].skipped : NULL;
}

static void add_series(struct measurement *run, const struct variant *variant)
{
	struct series *series = &run->series[run->count++];

	series->variant = variant;
	series->samples = allocated(calloc(run->rounds, sizeof(*series->samples)));
}

/*
 * Whether a variant skips the discarded round. In simulated time there are no caches to fill, so
 * that round is needed only to count the calls of programs under `memsc run`, and for files on a
 * disk, whose first reading also writes their access times.
 */
static bool sits_out(const struct measurement *run, const struct variant *variant, int round)
{
	return machine.simulated && round < 0 && !run->benchmark->on_disk &&
	       (variant->flags & (VARIANT_NATIVE | VARIANT_RING));
}

/* Every other round goes backwards, so that a drift in speed favours no variant. */
static void run_round(struct measurement *run, int round)
{
	for (int i = 0; i < run->count; i++) {
		struct series *series = &run->series[round % 2 ? run->count - 1 - i : i];
		struct sample sample;

		if (skip_reason(series) || sits_out(run, series->variant, round))
			continue;
		trial_run(series->variant, round, &sample);
		series->forwarded += sample.forwarded;
		series->calls += sample.calls;
		if (sample.skipped[0])
			series->samples[0] = sample;
		else if (round >= 0)
			series->samples[round] = sample;
	}
}

static const struct series *find_series(const struct measurement *run, const char *name)
{
	for (int i = 0; i < run->count; i++)
		if (!strcmp(run->series[i].variant->name, name))
			return &run->series[i];
	die("%s has no variant '%s'", run->benchmark->name, name);
}

static double sample_rate(const struct sample *sample)
{
	return 1e9 / sample_time(sample);
}

static double sample_p99(const struct sample *sample)
{
	return sample->p99_ns;
}

static double sample_program_cpu(const struct sample *sample)
{
	return (double)sample->program_cpu_ns / (double)sample->operations;
}

static double sample_server_cpu(const struct sample *sample)
{
	return sample->server_cores * sample_time(sample);
}

static double sample_client_load(const struct sample *sample)
{
	return sample->client_load;
}

/* The median of a figure over the rounds, or null if the variant does not give it. */
static json_t *median_of(const struct measurement *run, const struct series *series,
			 double (*figure)(const struct sample *sample))
{
	double figures[MAX_ROUNDS], median;

	if (skip_reason(series))
		return json_null();
	for (int i = 0; i < run->rounds; i++)
		figures[i] = figure(&series->samples[i]);
	median = bench_median(figures, run->rounds);
	return median ? json_real(median) : json_null();
}

static json_t *median_time(const struct measurement *run, const struct series *series)
{
	return median_of(run, series, sample_time);
}

/* The CPU time for one operation. The counter may be coarse, so all rounds are summed. */
static json_t *cpu_time(const struct measurement *run, const struct series *series)
{
	json_t *time = median_time(run, series);
	double cores = (double)sysconf(_SC_NPROCESSORS_ONLN);
	double cpu = 0, elapsed = 0;

	for (int i = 0; i < run->rounds; i++) {
		cpu += (double)series->samples[i].cpu_ns;
		elapsed += (double)series->samples[i].elapsed_ns;
	}
	/* In a very short trial, one step of the counter can exceed what all cores could use. */
	if (cpu > elapsed * cores)
		cpu = elapsed * cores;
	json_real_set(time, cpu > 0 ? json_real_value(time) * cpu / elapsed : 0);
	return time;
}

/* The share of calls that were forwarded or deferred; negative for a variant without memsc. */
static double forwarded_share(const struct series *series)
{
	return series->calls ? (double)series->forwarded / (double)series->calls : -1;
}

static void set(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value))
		die("'%s' is not a finite number", key);
}

static json_t *add_entry(struct measurement *run, const char *list, const char *variant)
{
	json_t *entry = allocated(
		json_pack("{ss ss}", "benchmark", run->benchmark->name, "variant", variant));

	json_array_append_new(json_object_get(run->lists, list), entry);
	return entry;
}

static void add_spread(json_t *entry, const char *key, double *values, int count)
{
	json_t *samples = json_array();

	for (int i = 0; i < count; i++)
		json_array_append_new(samples, json_real(values[i]));
	set(entry, key, json_real(bench_median(values, count)));
	set(entry, "min", json_real(values[0]));
	set(entry, "max", json_real(values[count - 1]));
	set(entry, "samples", samples);
}

static double number(json_t *entry, const char *key)
{
	return json_number_value(json_object_get(entry, key));
}

static bool meets(json_t *entry, struct row row)
{
	return number(entry, "speedup") >= row.min_speedup &&
	       number(entry, "forwarded") >= row.min_forwarded &&
	       number(entry, "baseline_cpu_ns") >= row.min_cpu_ratio * number(entry, "cpu_ns") &&
	       (!row.max_p99_ratio ||
		number(entry, "p99_ns") <= row.max_p99_ratio * number(entry, "baseline_p99_ns"));
}

static json_t *row_target(json_t *entry, struct row row)
{
	if (placement.dedicated_count == row.with.cores)
		row.min_speedup = row.with.min_speedup;
	if (!machine.simulated || !row.min_speedup)
		return json_null();
	return json_pack("{sf sf sf sf sb}", "min_speedup", row.min_speedup, "min_forwarded",
			 row.min_forwarded, "min_cpu_ratio", row.min_cpu_ratio, "max_p99_ratio",
			 row.max_p99_ratio, "met", meets(entry, row));
}

static json_t *gauge_target(json_t *entry, struct gauge gauge)
{
	if (!machine.simulated || !gauge.limit)
		return json_null();
	return json_pack("{sf sb}", "below", gauge.limit, "met",
			 number(entry, "value") < gauge.limit);
}

static void add_row(struct measurement *run, struct row row)
{
	const struct series *variant = find_series(run, row.variant);
	const struct series *baseline = find_series(run, row.baseline);
	double ratios[MAX_ROUNDS], share;
	json_t *entry;

	if (skip_reason(variant) || skip_reason(baseline))
		return;
	share = forwarded_share(variant);
	for (int i = 0; i < run->rounds; i++)
		ratios[i] = sample_time(&baseline->samples[i]) / sample_time(&variant->samples[i]);

	entry = add_entry(run, "results", row.variant);
	set(entry, "baseline", json_string(row.baseline));
	add_spread(entry, "speedup", ratios, run->rounds);
	set(entry, "operation", json_string(run->benchmark->operation));
	set(entry, "time_ns", median_time(run, variant));
	set(entry, "baseline_time_ns", median_time(run, baseline));
	set(entry, "cpu_ns", cpu_time(run, variant));
	set(entry, "baseline_cpu_ns", cpu_time(run, baseline));
	set(entry, "program_cpu_ns", median_of(run, variant, sample_program_cpu));
	set(entry, "baseline_program_cpu_ns", median_of(run, baseline, sample_program_cpu));
	set(entry, "server_cpu_ns", median_of(run, variant, sample_server_cpu));
	set(entry, "baseline_server_cpu_ns", median_of(run, baseline, sample_server_cpu));
	set(entry, "client_load", median_of(run, variant, sample_client_load));
	set(entry, "baseline_client_load", median_of(run, baseline, sample_client_load));
	set(entry, "per_second", median_of(run, variant, sample_rate));
	set(entry, "baseline_per_second", median_of(run, baseline, sample_rate));
	set(entry, "p99_ns", median_of(run, variant, sample_p99));
	set(entry, "baseline_p99_ns", median_of(run, baseline, sample_p99));
	set(entry, "forwarded", share < 0 ? json_null() : json_real(share));
	set(entry, "floor_ns", median_time(run, &run->series[0]));
	set(entry, "target", row_target(entry, row));
}

static double sample_value(const struct sample *sample, int index)
{
	if (index == GAUGE_LOAD)
		return 100 * (double)sample->cpu_ns / (double)sample->elapsed_ns;
	return index == GAUGE_TIME ? sample_time(sample) : sample->values[index];
}

static void add_gauge(struct measurement *run, struct gauge gauge)
{
	const struct series *series = find_series(run, gauge.variant);
	const struct series *baseline = gauge.baseline ? find_series(run, gauge.baseline) : NULL;
	double values[MAX_ROUNDS], share = forwarded_share(series);
	json_t *entry;

	if (skip_reason(series) || (baseline && skip_reason(baseline)))
		return;
	for (int i = 0; i < run->rounds; i++) {
		values[i] = sample_value(&series->samples[i], gauge.index);
		if (baseline)
			values[i] -= sample_value(&baseline->samples[i], gauge.index);
	}
	entry = add_entry(run, "measurements", gauge.variant);
	set(entry, "name",
	    json_pack("s?", gauge.index < 0 ? NULL : series->samples[0].names[gauge.index]));
	set(entry, "baseline", baseline ? json_string(gauge.baseline) : json_null());
	add_spread(entry, "value", values, run->rounds);
	set(entry, "unit", json_string(gauge.unit));
	set(entry, "forwarded", share < 0 ? json_null() : json_real(share));
	set(entry, "target", gauge_target(entry, gauge));
}

static void add_gauges(struct measurement *run, struct gauge gauge)
{
	const char *const *names = find_series(run, gauge.variant)->samples[0].names;

	if (gauge.index != GAUGE_NAMED)
		add_gauge(run, gauge);
	else
		for (gauge.index = 0; gauge.index < BENCH_MAX_VALUES && names[gauge.index];
		     gauge.index++)
			add_gauge(run, gauge);
}

json_t *measure_empty_lists(void)
{
	return allocated(json_pack("{s[] s[] s[]}", "results", "measurements", "skipped"));
}

json_t *measure(const struct benchmark *benchmark, int rounds)
{
	struct measurement run = { .benchmark = benchmark, .rounds = rounds };

	run.lists = measure_empty_lists();
	add_series(&run, &cache_line_variant);
	for (int i = 0; i < BENCH_MAX_LIST && benchmark->variants[i].name; i++)
		add_series(&run, &benchmark->variants[i]);

	if (benchmark->prepare)
		benchmark->prepare();
	/* Round -1 fills the caches, and counts programs' calls. */
	for (int round = machine.quick ? 0 : -1; round < rounds; round++)
		run_round(&run, round);
	if (benchmark->clean_up)
		benchmark->clean_up();

	for (int i = 0; i < BENCH_MAX_LIST && benchmark->rows[i].variant; i++)
		add_row(&run, benchmark->rows[i]);
	for (int i = 0; i < BENCH_MAX_LIST && benchmark->gauges[i].variant; i++)
		add_gauges(&run, benchmark->gauges[i]);
	for (int i = 0; i < run.count; i++) {
		const char *reason = skip_reason(&run.series[i]);

		if (i && reason)
			set(add_entry(&run, "skipped", run.series[i].variant->name), "reason",
			    json_string(reason));
		free(run.series[i].samples);
	}
	return run.lists;
}
