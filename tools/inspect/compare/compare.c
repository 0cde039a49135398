// SPDX-License-Identifier: MIT
/* memsc compare: runs a command or a server natively and on memsc, in turns. */
#include <errno.h>
#include <paths.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "cli.h"
#include "clock.h"
#include "comparison.h"
#include "counts.h"
#include "dry_run.h"
#include "figure.h"
#include "inspect.h"
#include "layout.h"
#include "module.h"
#include "options.h"
#include "program.h"
#include "server.h"
#include "status.h"
#include "textio.h"

#define REQUIRE_PREFIX "MEMSC_REQUIRE=1: "
#define CLEAR_LINE "\r\033[K"

struct run {
	double wall, cpu, figure;
};

struct schedule {
	struct compare_options options;
	struct child sides[SIDES];
	struct program program;
	cpu_set_t cpus, load_cpus;
};

/* Refuses a program that memsc cannot serve, since both sides would then be native. */
static struct program check_service(char **command, struct memsc_info *info)
{
	struct program program;
	const char *obstacle;
	int error = program_find(&program, command);

	if (error)
		errx(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run '%s': %s",
		     printable(program.binary), strerror(error));
	obstacle = memsc_binary_obstacle(program.kind);
	if (obstacle)
		die("cannot serve %s: it %s", program.binary, obstacle);
	obstacle = module_query(info);
	if (obstacle)
		die("%s; see 'memsc doctor'", obstacle);
	return program;
}

static void prepare_sides(struct schedule *plan, char **command)
{
	/* A program that was linked with memsc-gcc forwards unless it is told not to. */
	static char *native[] = { "MEMSC_DISABLE=1", "MEMSC_REQUIRE", NULL };
	char *words[ARRAY_SIZE(plan->options.run_options) + 4] = { layout_path(LAYOUT_COMMAND),
								   "run" };
	unsigned int count = 2;

	for (size_t i = 0; i < ARRAY_SIZE(plan->options.run_options); i++)
		if (plan->options.run_options[i])
			words[count++] = plan->options.run_options[i];
	words[count++] = "--";
	words[count++] = command[0];

	plan->sides[ON_MEMSC].arguments = replace_first_word(command, words, count);
	plan->sides[NATIVE].arguments = command;
	plan->sides[NATIVE].variables = native;
	/* `memsc run` has the first turn, and says what is wrong with a bad list. */
	plan->cpus = parse_cpus(plan->options.cpus);
	plan->sides[NATIVE].cpus = CPU_COUNT(&plan->cpus) ? &plan->cpus : NULL;
	/* The timed runs must not count calls, which takes time. */
	unsetenv("MEMSC_STATS");
	unsetenv(MEMSC_STATS_VARIABLE);
}

/* Keeps the load off the server's CPUs and then off the dedicated cores, as far as any are left. */
static void place_load(struct schedule *plan, const struct memsc_info *info)
{
	const cpu_set_t avoided[] = { plan->cpus, module_cores(info) };

	if (sched_getaffinity(0, sizeof(plan->load_cpus), &plan->load_cpus))
		die_errno("cannot read the affinity");
	for (size_t i = 0; i < ARRAY_SIZE(avoided); i++) {
		cpu_set_t rest;

		CPU_AND(&rest, &plan->load_cpus, &avoided[i]);
		CPU_XOR(&rest, &plan->load_cpus, &rest);
		if (CPU_COUNT(&rest))
			plan->load_cpus = rest;
	}
}

/* Finds what has been asked for and will not happen, and says so before the user has waited. */
static void check_requests(const struct schedule *plan, struct comparison *comparison)
{
	bool scheduled = plan->options.threads && memsc_parse_threads(plan->options.threads) > 0;
	char *options[MEMSC_SETTINGS + 3] = { "--require" }, **next = options + 1;
	const char *fix, *obstacle = NULL;

	if (scheduled)
		obstacle = program_threads_obstacle(&plan->program, memsc_status_read().filters > 0,
						    &fix);
	if (obstacle)
		comparison_note(comparison, format("--threads will not apply: %s %s; %s",
						   printable(plan->program.path), obstacle, fix));

	for (size_t i = 0; i < MEMSC_SETTINGS; i++)
		if (plan->options.run_options[i])
			*next++ = plan->options.run_options[i];
	/* --threads defers no sends. */
	if (scheduled)
		*next++ = "--sends=direct";
	obstacle = strstr(dry_run(options, NULL) ?: "", REQUIRE_PREFIX);
	if (obstacle)
		comparison_note(comparison, format("%s; see 'memsc doctor'",
						   obstacle + strlen(REQUIRE_PREFIX)));
	for (int i = 0; i < comparison->note_count; i++)
		warnx("%s", comparison->notes[i]);
}

static bool can_redraw(const struct schedule *plan)
{
	return is_screen(stderr) && !plan->options.show_output;
}

static void show_progress(const struct schedule *plan, const char *text)
{
	fprintf(stderr, can_redraw(plan) ? CLEAR_LINE "%s" : "%s\n", text);
}

static void clear_progress(const struct schedule *plan)
{
	if (can_redraw(plan))
		fputs(CLEAR_LINE, stderr);
}

static int exit_status(const struct ending *ending)
{
	return WIFEXITED(ending->status) ? WEXITSTATUS(ending->status) : -1;
}

/* Shows the end of a failed run's output, and ends the comparison, since its time means nothing. */
static __attribute__((noreturn)) void fail(const struct schedule *plan, enum side side, int status,
					   const char *output, const char *text)
{
	size_t length = strlen(output);

	clear_progress(plan);
	fputs(output + (length > CHILD_LOG_END ? length - CHILD_LOG_END : 0), stderr);
	if (length && output[length - 1] != '\n')
		fputc('\n', stderr);
	errx(status, "%s, %s", side == NATIVE ? "natively" : "on memsc", text);
}

static void obey_interruption(const struct schedule *plan, int signal)
{
	if (signal) {
		clear_progress(plan);
		raise(signal);
	}
}

/* The exit status for a failed run of CMD or SERVER. */
static int judge_failure(const struct schedule *plan, enum side side, const struct ending *ending)
{
	if (side != ON_MEMSC || exit_status(ending) != EXIT_TROUBLE)
		return EXIT_NEGATIVE;
	if (!strstr(ending->errors, "memsc: "))
		return EXIT_TROUBLE;
	/* `memsc run` has refused an option or a variable, and has said so. */
	clear_progress(plan);
	fputs(ending->errors, stderr);
	exit(EXIT_TROUBLE);
}

static struct run run_command(const struct schedule *plan, enum side side, struct child *child)
{
	struct ending ending;

	child->input = plan->options.input;
	ending = child_run(child);
	obey_interruption(plan, ending.interruption);
	if (exit_status(&ending) != plan->options.status)
		fail(plan, side, judge_failure(plan, side, &ending), ending.errors,
		     format("'%s' %s; see --status and --show-output",
			    plan->sides[NATIVE].arguments[0], ending_text(&ending)));
	return (struct run){ .wall = ending.wall, .cpu = ending.cpu };
}

static struct child outside_memsc(const struct schedule *plan, char **shell,
				  enum child_output output)
{
	static char *variables[] = { "MEMSC_DISABLE=1", "MEMSC_REQUIRE", MEMSC_STATS_VARIABLE,
				     NULL };

	return (struct child){ shell, variables, .cpus = &plan->load_cpus, .output = output };
}

/* The caller has filled in the server, and what is to be counted. */
static struct run run_server(const struct schedule *plan, enum side side,
			     struct server_plan *server)
{
	const struct compare_options *options = &plan->options;
	char *load[] = { _PATH_BSHELL, "-c", options->load, NULL };
	char *ready[] = { _PATH_BSHELL, "-c", options->ready, NULL };
	bool shown_live = options->show_output && !options->has_figure;
	struct server_run result;
	const char *failure = NULL;
	struct run run;

	server->load = outside_memsc(plan, load, shown_live ? OUTPUT_SHOWN : OUTPUT_KEPT);
	server->load.input = options->input;
	if (options->ready)
		server->ready = outside_memsc(
			plan, ready, options->show_output ? OUTPUT_SHOWN : OUTPUT_DISCARDED);
	server->timeout = options->timeout;
	result = server_run(server);
	obey_interruption(plan, result.interruption);
	if (options->show_output)
		fputs(result.load.errors, stderr);
	if (result.unserved)
		fail(plan, side, EXIT_TROUBLE, "", format("the server %s", result.failure));
	if (result.failure)
		fail(plan, side, judge_failure(plan, side, &result.server), result.server.errors,
		     format("the server %s", result.failure));

	run = (struct run){ .wall = result.load.wall, .cpu = result.load.cpu };
	if (exit_status(&result.load) != options->status)
		failure = format("%s; see --status and --ready", ending_text(&result.load));
	else if (options->has_figure)
		failure = figure_find(&options->figure, result.load.errors, &run.figure);
	if (failure)
		fail(plan, side, EXIT_NEGATIVE, options->show_output ? "" : result.load.errors,
		     format("the load %s", failure));
	free(result.load.errors);
	return run;
}

/* A run that is not @timed keeps its output for an error message. With @stats, it counts calls. */
static struct run run_side(const struct schedule *plan, enum side side, bool timed,
			   struct memsc_stats *stats)
{
	struct shared_counts counts = stats ? counts_share() : (struct shared_counts){ 0 };
	struct child child = plan->sides[side];
	struct run run;

	if (plan->options.show_output)
		child.output = OUTPUT_SHOWN;
	else if (!timed)
		child.output = plan->options.load ? OUTPUT_KEPT : OUTPUT_ERRORS_KEPT;
	if (stats)
		export_variable(MEMSC_STATS_VARIABLE, counts.id);
	if (plan->options.load) {
		run = run_server(plan, side,
				 &(struct server_plan){ .server = child,
							.must_be_served = stats,
							.counts = counts.stats,
							.load_counts = stats });
	} else {
		run = run_command(plan, side, &child);
		if (stats)
			*stats = *counts.stats;
	}
	unsetenv(MEMSC_STATS_VARIABLE);
	return run;
}

/* Fills the caches, and counts the calls. */
static void warm_up(const struct schedule *plan, struct comparison *comparison)
{
	show_progress(plan, "warming up");
	run_side(plan, ON_MEMSC, false, &comparison->stats);
	run_side(plan, NATIVE, false, NULL);
	for (int unmet = 0; unmet < MEMSC_UNMET_KINDS; unmet++)
		if (comparison->stats.unmet >> unmet & 1)
			comparison_note(comparison, memsc_unmet_text(unmet));
}

static void measure(const struct schedule *plan, struct comparison *comparison)
{
	int pairs = plan->options.pairs;
	__u64 start = memsc_now();

	comparison->pairs = pairs;
	for (int pair = 0; pair < pairs; pair++) {
		double spent = (double)(memsc_now() - start) / MEMSC_SECOND;
		char *left =
			pair ? format(", about %.0f s left", spent / pair * (pairs - pair)) : "";

		show_progress(plan, format("pair %d of %d%s", pair + 1, pairs, left));
		/* The sides take turns to go first, so that a drift favours neither. */
		for (int turn = 0; turn < SIDES; turn++) {
			enum side side = (pair + turn) % SIDES;
			struct run run = run_side(plan, side, true, NULL);

			comparison->wall[side][pair] = run.wall;
			comparison->cpu[side][pair] = run.cpu;
			comparison->figure[side][pair] = run.figure;
		}
	}
	clear_progress(plan);
}

int command_compare(int argc, char **argv)
{
	static struct comparison comparison;
	static struct schedule plan;
	struct memsc_info info;

	compare_options_parse(argc, argv, &plan.options);
	plan.program = check_service(argv + optind, &info);
	prepare_sides(&plan, argv + optind);
	if (plan.options.load)
		place_load(&plan, &info);
	comparison.of_server = plan.options.load;
	comparison.has_figure = plan.options.has_figure;
	comparison.lower_is_better = plan.options.lower_is_better;
	check_requests(&plan, &comparison);
	warm_up(&plan, &comparison);
	measure(&plan, &comparison);
	comparison_print(&comparison, plan.options.json);
	return finish_output();
}
