// SPDX-License-Identifier: MIT
#include "comparison.h"

#include <string.h>

#include "cli.h"
#include "textio.h"

/* Below this, a run is mostly the start of a process. */
#define SHORT_RUN_SECONDS 0.05

struct figures {
	struct summary wall[SIDES], cpu[SIDES], speed;
	__u64 calls[MEMSC_OUTCOMES], served, trapped;
	unsigned int main_reason; /* for trapping; 0 if nothing trapped */
	enum verdict verdict;
};

static const char *const side_names[SIDES] = { "native", "memsc" };

static struct summary summarise_copy(const double *values, int count)
{
	double copy[MOST_PAIRS];

	return summarise(memcpy(copy, values, count * sizeof(*values)), count);
}

static void work_out(const struct comparison *comparison, struct figures *figures)
{
	unsigned long long most = 0;
	double ratios[MOST_PAIRS];

	for (int side = 0; side < SIDES; side++) {
		figures->wall[side] = summarise_copy(comparison->wall[side], comparison->pairs);
		figures->cpu[side] = summarise_copy(comparison->cpu[side], comparison->pairs);
	}
	for (int pair = 0; pair < comparison->pairs; pair++)
		ratios[pair] = comparison->wall[NATIVE][pair] / comparison->wall[ON_MEMSC][pair];
	figures->speed = summarise(ratios, comparison->pairs);

	for (int outcome = 0; outcome < MEMSC_OUTCOMES; outcome++)
		figures->calls[outcome] = memsc_stats_total(&comparison->stats, outcome);
	figures->served = figures->calls[MEMSC_FORWARDED] + figures->calls[MEMSC_DEFERRED];
	for (int reason = 1; reason < MEMSC_DEFERRED; reason++) {
		figures->trapped += figures->calls[reason];
		if (figures->calls[reason] > most) {
			most = figures->calls[reason];
			figures->main_reason = reason;
		}
	}

	figures->verdict = judge(&figures->speed);
	/* A gain with hardly any call served cannot be due to memsc. */
	if (figures->verdict == VERDICT_FASTER && !figures->served)
		figures->verdict = VERDICT_SAME;
}

static void print_times(const struct summary *times, double unit_above, int width)
{
	double scale = unit_above < 1 ? 1e3 : 1;
	int digits = unit_above < 1 ? 1 : 2;

	printf("%-*s", width,
	       format("%8.*f %s (%.*f to %.*f)", digits, times->median * scale,
		      unit_above < 1 ? "ms" : "s", digits, times->least * scale, digits,
		      times->most * scale));
}

static void print_share(const struct figures *figures, unsigned int outcome)
{
	__u64 part = figures->calls[outcome], all = figures->served + figures->trapped;
	/* Rounded down, so that 100.0% means all. */
	__u64 tenths = all ? part * 1000 / all : 0;

	printf("%-11s%llu of %llu calls (%.1f%%)\n", memsc_outcome_text(outcome), part, all,
	       tenths / 10.0);
}

static void print_calls(const struct comparison *comparison, const struct figures *figures)
{
	const char *advice[MEMSC_ADVICE_LINES];
	unsigned int lines = memsc_stats_advise(&comparison->stats, advice);

	print_share(figures, MEMSC_FORWARDED);
	print_share(figures, MEMSC_DEFERRED);
	if (figures->main_reason)
		printf("trapped    mostly because: %s\n", memsc_outcome_text(figures->main_reason));
	for (unsigned int i = 0; i < lines; i++)
		printf("note       %s\n", advice[i]);
}

static void print_verdict(const struct figures *figures)
{
	double speed = figures->speed.median;

	printf("verdict    %s", style(STYLE_BOLD));
	if (figures->verdict == VERDICT_FASTER)
		printf("%sfaster on memsc: %.2f times the speed", style(STYLE_GREEN), speed);
	else if (figures->verdict == VERDICT_SLOWER)
		printf("%sno gain: it takes %.2f times as long on memsc", style(STYLE_RED),
		       1 / speed);
	else if (!figures->served)
		printf("no gain: no call was forwarded or deferred");
	else
		printf("no gain: the difference is too small or too unsteady to count");
	printf("%s\n", style(STYLE_PLAIN));
}

static void print_text(const struct comparison *comparison, const struct figures *figures)
{
	double typical = figures->wall[NATIVE].median;

	printf("%-11s%-34s%s\n", "", "wall time: median (range)", "CPU time: median (range)");
	for (int side = 0; side < SIDES; side++) {
		printf("%-9s", side_names[side]);
		print_times(&figures->wall[side], typical, 34);
		print_times(&figures->cpu[side], typical, 0);
		putchar('\n');
	}
	printf("\nspeed      %.2fx (%.2f to %.2f with 95%% confidence, from %d pairs)\n",
	       figures->speed.median, figures->speed.low, figures->speed.high, comparison->pairs);
	print_calls(comparison, figures);
	if (typical < SHORT_RUN_SECONDS)
		puts("note       a run this short mostly measures start-up; give it more work");
	print_verdict(figures);
}

static json_t *times_as_json(const struct summary *times, const double *runs, int count)
{
	json_t *list = json_array();

	for (int i = 0; i < count; i++)
		json_array_append_new(list, json_real(runs[i]));
	return json_pack("{sf sf sf so}", "median", times->median, "least", times->least, "most",
			 times->most, "runs", list);
}

static json_t *as_json(const struct comparison *comparison, const struct figures *figures)
{
	static const char *const verdicts[] = {
		[VERDICT_SLOWER] = "slower",
		[VERDICT_SAME] = "same",
		[VERDICT_FASTER] = "faster",
	};
	const struct summary *speed = &figures->speed;
	int pairs = comparison->pairs;
	json_t *report =
		json_pack("{ss s{sf sf sf} si sI sI sI}", "verdict", verdicts[figures->verdict],
			  "speed", "median", speed->median, "low", speed->low, "high", speed->high,
			  "pairs", pairs, "forwarded", (json_int_t)figures->calls[MEMSC_FORWARDED],
			  "deferred", (json_int_t)figures->calls[MEMSC_DEFERRED], "trapped",
			  (json_int_t)figures->trapped);

	for (int side = 0; side < SIDES; side++) {
		json_t *wall = times_as_json(&figures->wall[side], comparison->wall[side], pairs);
		json_t *cpu = times_as_json(&figures->cpu[side], comparison->cpu[side], pairs);

		json_object_set_new(report, side_names[side],
				    json_pack("{so so}", "wall_seconds", wall, "cpu_seconds", cpu));
	}
	return report;
}

void comparison_print(const struct comparison *comparison, bool json)
{
	struct figures figures = { 0 };

	work_out(comparison, &figures);
	if (json)
		print_json(as_json(comparison, &figures));
	else
		print_text(comparison, &figures);
}
