// SPDX-License-Identifier: MIT
/* Interleaves a benchmark's variants, and turns their samples into rows. */
#include "measure.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "machine.h"
#include "trial.h"

/* With no core to spare, memsc may take this much longer than native. */
#define ONE_CPU_MAX_TIME 1.15

struct series {
	const struct variant *variant;
	struct sample *samples;
};

struct run {
	const struct benchmark *benchmark;
	int rounds;
	int count;
	struct series series[BENCH_MAX_LIST + 1]; /* the first is the cache line */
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

static void add_series(struct run *run, const struct variant *variant)
{
	struct series *series = &run->series[run->count++];

	series->variant = variant;
	series->samples = allocated(calloc(run->rounds, sizeof(*series->samples)));
}

/* Every other round goes backwards, so that a drift in speed favours no variant. */
static void run_round(struct run *run, int round)
{
	for (int i = 0; i < run->count; i++) {
		struct series *series = &run->series[round % 2 ? run->count - 1 - i : i];
		struct sample sample;

		if (skip_reason(series))
			continue;
		trial_run(series->variant, round, &sample);
		if (sample.skipped[0])
			series->samples[0] = sample;
		else if (round >= 0)
			series->samples[round] = sample;
	}
}

static const struct series *find_series(const struct run *run, const char *name)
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

/* Null if the variant does not give that figure. */
static json_t *median_of(const struct run *run, const struct series *series,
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

static json_t *median_time(const struct run *run, const struct series *series)
{
	return median_of(run, series, sample_time);
}

/* The counter is coarse, so the cores' load is averaged over all rounds. */
static json_t *cpu_time(const struct run *run, const struct series *series)
{
	json_t *time = median_time(run, series);
	double cores = (double)sysconf(_SC_NPROCESSORS_ONLN);
	double cpu = 0, elapsed = 0;

	for (int i = 0; i < run->rounds; i++) {
		if (series->samples[i].cpu_ns < 0) {
			json_decref(time);
			return json_null();
		}
		cpu += (double)series->samples[i].cpu_ns;
		elapsed += (double)series->samples[i].elapsed_ns;
	}
	/* Its steps can outweigh a very short trial. */
	if (cpu > elapsed * cores)
		cpu = elapsed * cores;
	json_real_set(time, json_real_value(time) * cpu / elapsed);
	return time;
}

/* Negative for a variant that does not use memsc. */
static double forwarded_share(const struct run *run, const struct series *series)
{
	double forwarded = 0, calls = 0;

	for (int i = 0; i < run->rounds; i++) {
		forwarded += (double)series->samples[i].forwarded;
		calls += (double)series->samples[i].calls;
	}
	return calls ? forwarded / calls : -1;
}

static void set(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value))
		die("'%s' is not a finite number", key);
}

static json_t *add_entry(struct run *run, const char *list, const char *variant)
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

static void add_target(json_t *entry, struct row row, double share)
{
	double speedup = json_real_value(json_object_get(entry, "speedup"));

	if (!row.min_speedup) {
		set(entry, "target", json_null());
		return;
	}
	set(entry, "target",
	    json_pack("{sf sf sb}", "min_speedup", row.min_speedup, "min_forwarded",
		      row.min_forwarded, "met",
		      speedup >= row.min_speedup &&
			      (!row.min_forwarded || share >= row.min_forwarded)));
}

static void add_row(struct run *run, struct row row)
{
	const struct series *variant = find_series(run, row.variant);
	const struct series *baseline = find_series(run, row.baseline);
	double ratios[MAX_ROUNDS], share;
	json_t *entry;

	if (skip_reason(variant) || skip_reason(baseline))
		return;
	share = forwarded_share(run, variant);
	for (int i = 0; i < run->rounds; i++)
		ratios[i] = sample_time(&baseline->samples[i]) / sample_time(&variant->samples[i]);
	if (machine.cpus == 1) {
		bool applies = share >= 0 && (baseline->variant->flags & VARIANT_NATIVE);

		row.min_speedup = applies ? 1 / ONE_CPU_MAX_TIME : 0;
		row.min_forwarded = 0;
	}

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
	set(entry, "per_second", median_of(run, variant, sample_rate));
	set(entry, "baseline_per_second", median_of(run, baseline, sample_rate));
	set(entry, "p99_ns", median_of(run, variant, sample_p99));
	set(entry, "baseline_p99_ns", median_of(run, baseline, sample_p99));
	set(entry, "forwarded", share < 0 ? json_null() : json_real(share));
	set(entry, "floor_ns", median_time(run, &run->series[0]));
	add_target(entry, row, share);
}

static void add_gauge(struct run *run, struct gauge gauge)
{
	const struct series *series = find_series(run, gauge.variant);
	double values[MAX_ROUNDS], share = forwarded_share(run, series);
	json_t *entry;

	if (skip_reason(series))
		return;
	for (int i = 0; i < run->rounds; i++)
		values[i] = series->samples[i].values[gauge.index];
	entry = add_entry(run, "measurements", gauge.variant);
	add_spread(entry, "value", values, run->rounds);
	set(entry, "unit", json_string(gauge.unit));
	set(entry, "forwarded", share < 0 ? json_null() : json_real(share));
	if (!gauge.limit) {
		set(entry, "target", json_null());
		return;
	}
	set(entry, "target",
	    json_pack("{sf sb}", "below", gauge.limit, "met",
		      bench_median(values, run->rounds) < gauge.limit));
}

json_t *measure_empty_lists(void)
{
	return allocated(json_pack("{s[] s[] s[]}", "results", "measurements", "skipped"));
}

json_t *measure(const struct benchmark *benchmark, int rounds)
{
	struct run run = { .benchmark = benchmark, .rounds = rounds };

	run.lists = measure_empty_lists();
	add_series(&run, &cache_line_variant);
	for (int i = 0; i < BENCH_MAX_LIST && benchmark->variants[i].name; i++)
		add_series(&run, &benchmark->variants[i]);

	if (benchmark->prepare)
		benchmark->prepare();
	/* Round -1 only fills the caches. */
	for (int round = machine.quick ? 0 : -1; round < rounds; round++)
		run_round(&run, round);

	for (int i = 0; i < BENCH_MAX_LIST && benchmark->rows[i].variant; i++)
		add_row(&run, benchmark->rows[i]);
	for (int i = 0; i < BENCH_MAX_LIST && benchmark->gauges[i].variant; i++)
		add_gauge(&run, benchmark->gauges[i]);
	for (int i = 0; i < run.count; i++) {
		const char *reason = skip_reason(&run.series[i]);

		if (i && reason)
			set(add_entry(&run, "skipped", run.series[i].variant->name), "reason",
			    json_string(reason));
		free(run.series[i].samples);
	}
	return run.lists;
}
