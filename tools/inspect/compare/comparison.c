// SPDX-License-Identifier: MIT
#include "comparison.h"

#include <string.h>

#include "cli.h"
#include "counts.h"
#include "inspect.h"
#include "textio.h"

/* Below this, a run is mostly the start of a process. */
#define SHORT_RUN_SECONDS 0.05

struct figures {
	struct summary wall[SIDES], cpu[SIDES], figure[SIDES], speed;
	struct call_counts traps;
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

/* Above 1 where memsc has done better. */
static double speed_of(const struct comparison *comparison, int pair)
{
	const double(*values)[MOST_PAIRS] =
		comparison->has_figure ? comparison->figure : comparison->wall;
	double ratio = values[NATIVE][pair] / values[ON_MEMSC][pair];

	return comparison->has_figure && !comparison->lower_is_better ? 1 / ratio : ratio;
}

static void work_out(const struct comparison *comparison, struct figures *figures)
{
	unsigned long long most = 0;
	double ratios[MOST_PAIRS];

	for (int side = 0; side < SIDES; side++) {
		figures->wall[side] = summarise_copy(comparison->wall[side], comparison->pairs);
		figures->cpu[side] = summarise_copy(comparison->cpu[side], comparison->pairs);
		figures->figure[side] = summarise_copy(comparison->figure[side], comparison->pairs);
	}
	for (int pair = 0; pair < comparison->pairs; pair++)
		ratios[pair] = speed_of(comparison, pair);
	figures->speed = summarise(ratios, comparison->pairs);

	for (int outcome = 0; outcome < MEMSC_OUTCOMES; outcome++)
		figures->calls[outcome] = memsc_stats_total(&comparison->stats, outcome);
	figures->traps = counts_trapped(&comparison->stats);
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

static void print_figure(const struct summary *figure, int width)
{
	int digits = figure->least < 1 ? 4 : figure->least < 1000 ? 2 : 0;

	printf("%-*s", width,
	       format("%8.*f (%.*f to %.*f) ", digits, figure->median, digits, figure->least,
		      digits, figure->most));
}

static void print_share(const struct figures *figures, unsigned int outcome)
{
	__u64 part = figures->calls[outcome], all = figures->served + figures->trapped;

	printf("%-11s%llu of %llu calls (%.1f%%)\n", memsc_outcome_text(outcome), part, all,
	       percentage(part, all));
}

static void print_calls(const struct comparison *comparison, const struct figures *figures)
{
	const char *advice[MEMSC_ADVICE_LINES];
	unsigned int lines = memsc_stats_advise(&comparison->stats, advice);
	const char *commonest = ranking_text(&figures->traps, 0);

	print_share(figures, MEMSC_FORWARDED);
	print_share(figures, MEMSC_DEFERRED);
	if (figures->main_reason)
		printf("trapped    mostly because: %s\n", memsc_outcome_text(figures->main_reason));
	if (commonest)
		printf("           most often: %s\n", commonest);
	for (int i = 0; i < comparison->note_count; i++)
		printf("note       %s\n", comparison->notes[i]);
	for (unsigned int i = 0; i < lines; i++)
		printf("note       %s\n", advice[i]);
}

static void print_verdict(const struct comparison *comparison, const struct figures *figures)
{
	double speed = figures->speed.median;

	printf("verdict    %s", style(STYLE_BOLD));
	if (figures->verdict == VERDICT_FASTER)
		printf("%sfaster on memsc: %.2f times the speed", style(STYLE_GREEN), speed);
	else if (figures->verdict == VERDICT_SLOWER && comparison->has_figure)
		printf("%sno gain: %.2f times the speed on memsc", style(STYLE_RED), speed);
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
	double busy = figures->cpu[NATIVE].median / typical;

	printf("%-11s%-34s%s\n", "",
	       format("%s: median (range)", comparison->has_figure ? "load's figure" :
					    comparison->of_server  ? "load's time" :
								     "wall time"),
	       comparison->of_server ? "server's CPU time: median (range)" :
				       "CPU time: median (range)");
	for (int side = 0; side < SIDES; side++) {
		printf("%-9s", side_names[side]);
		if (comparison->has_figure)
			print_figure(&figures->figure[side], 34);
		else
			print_times(&figures->wall[side], typical, 34);
		print_times(&figures->cpu[side], typical, 0);
		putchar('\n');
	}
	printf("\nspeed      %.2fx (%.2f to %.2f with 95%% confidence, from %d pairs)\n",
	       figures->speed.median, figures->speed.low, figures->speed.high, comparison->pairs);
	print_calls(comparison, figures);
	if (typical < SHORT_RUN_SECONDS)
		puts("note       a run this short mostly measures start-up; give it more work");
	if (comparison->of_server && busy < BOTTLENECK_LOAD && figures->verdict != VERDICT_FASTER)
		printf("note       natively the server used %.0f%% of a core, so the load may be the bottleneck\n",
		       100 * busy);
	print_verdict(comparison, figures);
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
	json_t *notes = json_array();
	json_t *report =
		json_pack("{ss s{sf sf sf} si sI sI sI}", "verdict", verdicts[figures->verdict],
			  "speed", "median", speed->median, "low", speed->low, "high", speed->high,
			  "pairs", pairs, "forwarded", (json_int_t)figures->calls[MEMSC_FORWARDED],
			  "deferred", (json_int_t)figures->calls[MEMSC_DEFERRED], "trapped",
			  (json_int_t)figures->trapped);

	for (int side = 0; side < SIDES; side++) {
		json_t *wall = times_as_json(&figures->wall[side], comparison->wall[side], pairs);
		json_t *cpu = times_as_json(&figures->cpu[side], comparison->cpu[side], pairs);
		json_t *figure = comparison->has_figure ?
					 times_as_json(&figures->figure[side],
						       comparison->figure[side], pairs) :
					 NULL;

		json_object_set_new(report, side_names[side],
				    json_pack("{so so so*}", "wall_seconds", wall, "cpu_seconds",
					      cpu, "figure", figure));
	}
	for (int i = 0; i < comparison->note_count; i++)
		json_array_append_new(notes, json_string(comparison->notes[i]));
	json_object_set_new(report, "notes", notes);
	json_object_set_new(report, "trapped_calls", calls_as_json(&figures->traps));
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
