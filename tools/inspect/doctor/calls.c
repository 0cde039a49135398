// SPDX-License-Identifier: MIT
/* What share of a running tree's calls memsc serves, and why no more. */
#include <stdlib.h>
#include <sys/syscall.h>

#include "checks.h"
#include "cli.h"
#include "inspect.h"
#include "obstacle.h"
#include "textio.h"
#include "tree.h"

#define SURVEY_SECONDS 0.25
/* A server's timers alone make fewer calls a second. */
#define IDLE_RATE 200
/* Below this percentage of the calls, memsc cannot make a difference. */
#define USEFUL_SHARE 5

struct survey survey_take(pid_t root)
{
	struct survey survey = { .uncounted = traps_start(), .busiest = root };
	struct moment start = moment_take(root), end;
	struct tree tree = start.tree;
	double *cpu = allocated(calloc(tree.count + 1, sizeof(*cpu)));

	for (size_t i = 0; i < tree.count; i++)
		cpu[i] = process_cpu(tree.members[i].pid);
	sleep_seconds(SURVEY_SECONDS);
	for (size_t i = 0; i < tree.count; i++) {
		cpu[i] = process_cpu(tree.members[i].pid) - cpu[i];
		survey.cpu += cpu[i] > 0 ? cpu[i] : 0;
	}
	end = moment_take(root);
	survey.interval = interval_between(&start, &end);

	if (calls_made(survey.interval.processes) >= IDLE_RATE * survey.interval.seconds)
		survey.busiest = survey.interval.processes->total.pid;
	for (size_t i = 0; i < tree.count; i++)
		if (tree.members[i].pid == survey.busiest)
			survey.busiest_load = cpu[i] / survey.interval.seconds;
	free(cpu);
	moment_free(&start);
	moment_free(&end);
	return survey;
}

static unsigned int commonest_bounce(const struct memsc_stat *counts)
{
	unsigned int commonest = 0;

	for (unsigned int reason = 0; reason < MEMSC_BOUNCE_LIMIT; reason++)
		if (counts->bounces[reason] > counts->bounces[commonest])
			commonest = reason;
	return commonest;
}

static bool mostly_bounces(const struct memsc_stat *counts)
{
	return calls_bounced(counts) > counts->calls + counts->deferred;
}

/* For when the share of the moment is unknown. */
static void report_totals(const struct memsc_stat *counts, const char *caveat, const char *fix)
{
	char *text = format("%llu forwarded, %llu deferred and %llu handed back so far",
			    calls_forwarded(counts), counts->deferred, calls_bounced(counts));

	if (counts->batched)
		text = format("%llu made in batches, %s", counts->batched, text);
	if (mostly_bounces(counts))
		found_note("calls",
			   format("%s, mostly because: %s", text,
				  memsc_outcome_text(commonest_bounce(counts))),
			   obstacle_fix(commonest_bounce(counts)));
	found_note("calls", mostly_bounces(counts) ? caveat : format("%s; %s", text, caveat), fix);
}

static void explain_low_share(const struct survey *survey, const char *text, bool can_defer)
{
	const struct activity *sum = &survey->interval.sum;
	const __u64 *traps = sum->traps.of;
	__u64 sends = traps[SYS_write] + traps[SYS_writev] + traps[SYS_sendto] + traps[SYS_sendmsg];
	const char *fix =
		"memsc run --stats gives each reason; see \"Why a call traps\" in memsc-compatibility(7)";

	if (problems_found()) {
		fix = "mend the problem above";
	} else if (mostly_bounces(&sum->change)) {
		text = format("%s; those offered came back because: %s", text,
			      memsc_outcome_text(commonest_bounce(&sum->change)));
		fix = obstacle_fix(commonest_bounce(&sum->change));
	} else if (percentage(sends, calls_made(sum)) < USEFUL_SHARE) {
		fix = "none: few of its calls are sends, and traps are faster for the rest; see \"The default policy\" in memsc(1)";
	} else if (!can_defer) {
		fix = "let its sends be deferred, as the note on sends above says";
	} else if (survey->busiest_load < BOTTLENECK_LOAD) {
		text = format("%s; process %d used %.0f%% of a core", text, survey->busiest,
			      100 * survey->busiest_load);
		fix = "none: TCP sends are deferred once it fills its core, or with --sends defer; see \"When\" in memsc-sends(7)";
	}
	found_note("calls", text, fix);
}

void check_calls(const struct survey *survey, bool can_defer)
{
	const struct interval *interval = &survey->interval;
	const struct activity *sum = &interval->sum;
	double share = percentage(calls_served(sum), calls_made(sum));
	char *text, *commonest;

	if (survey->uncounted) {
		report_totals(&sum->total,
			      "the share is unknown, as trapped calls cannot be counted",
			      format("count them: %s", survey->uncounted));
		return;
	}
	if (interval->ended_cpu > survey->cpu) {
		found_note(
			"calls",
			"the share is unknown, as its work is mostly in processes that soon end",
			"start it with memsc run --stats, which counts those too; see \"Statistics\" in memsc(1)");
		return;
	}
	if (calls_made(sum) < IDLE_RATE * interval->seconds) {
		report_totals(&sum->total, "it is idle now", "ask again while it is under load");
		return;
	}
	text = format("%.1f%% served: %.0f forwarded, %.0f deferred and %.0f trapped a second",
		      share, calls_forwarded(&sum->change) / interval->seconds,
		      sum->change.deferred / interval->seconds, sum->trapped / interval->seconds);
	if (share >= USEFUL_SHARE)
		found_ok("calls", text);
	else
		explain_low_share(survey, text, can_defer);
	commonest = ranking_text(&sum->traps, interval->seconds);
	if (commonest)
		found_detail(format("trapped most: %s", commonest));
}
