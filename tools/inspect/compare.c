// SPDX-License-Identifier: MIT
/* memsc compare: runs a command natively and on memsc, in turns. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "cli.h"
#include "comparison.h"
#include "counts.h"
#include "inspect.h"
#include "layout.h"
#include "module.h"
#include "program.h"
#include "run_options.h"
#include "textio.h"

#define DEFAULT_PAIRS 10
#define CLEAR_LINE "\r\033[K"

static const char help[] =
	"usage: memsc compare [OPTION...] [--] CMD [ARGUMENT...]\n"
	"\n"
	"Runs CMD natively and on memsc in turns, and says whether it gains. CMD must end by\n"
	"itself, and be safe to run many times. Keep the machine otherwise idle.\n"
	"\n"
	"  --pairs N                  run each side N times, from 6 to 1000 (default: 10)\n"
	"  --input FILE               give each run this file as stdin (default: /dev/null)\n"
	"  --show-output              send CMD's output to stderr instead of discarding it\n"
	"  --status N                 the exit status that CMD must have (default: 0)\n"
	"  --json                     report as JSON\n"
	"  --cpus LIST                run both sides on these CPUs\n"
	"  --sends auto|defer|direct  as for memsc run\n"
	"  --policy auto|always       as for memsc run\n"
	"  --wait sleep|spin          as for memsc run\n"
	"  --spin-cpus LIST           as for memsc run\n"
	"  --threads N|auto           as for memsc run\n"
	"  -h, --help                 print this\n"
	"\n"
	"The exit status is 0 whatever the verdict, 1 if a run of CMD fails, 125 if memsc\n"
	"fails or cannot serve CMD, 126 if CMD cannot be run, 127 if it is not found.\n"
	"\n"
	"Examples:\n"
	"  memsc compare -- tar cf /tmp/include.tar /usr/include\n"
	"  memsc compare --pairs 20 --policy always --input big.log -- sha256sum\n";

struct schedule {
	struct child sides[SIDES];
	char *run_options[MEMSC_SETTINGS]; /* "--option=value" for `memsc run`, or null */
	const char *cpus, *input;
	int pairs, status;
	bool json, show_output;
};

static void parse_options(int argc, char **argv, struct schedule *plan)
{
	static const struct option options[] = {
		{ "pairs", required_argument, NULL, 'n' },
		{ "input", required_argument, NULL, 'i' },
		{ "show-output", no_argument, NULL, 'o' },
		{ "status", required_argument, NULL, 's' },
		{ "json", no_argument, NULL, 'j' },
		RUN_OPTIONS_WITH_VALUES,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	while ((option = next_option("compare", argc, argv, options, false)) != -1) {
		switch (option) {
		case 'n':
			plan->pairs = parse_number("--pairs", optarg, LEAST_PAIRS, MOST_PAIRS);
			break;
		case 'i':
			plan->input = optarg;
			break;
		case 'o':
			plan->show_output = true;
			break;
		case 's':
			plan->status = parse_number("--status", optarg, 0, EXIT_TROUBLE - 1);
			break;
		case 'j':
			plan->json = true;
			break;
		case 'h':
			fputs(help, stdout);
			exit(finish_output());
		default:
			plan->run_options[option] =
				format("%s=%s", option_name(options, option), optarg);
			if (option == MEMSC_SET_CPUS)
				plan->cpus = optarg;
		}
	}
	if (optind == argc)
		die("no program given; see 'memsc compare --help'");
}

static void check_input(const char *path)
{
	struct stat file;

	if (stat(path, &file) || access(path, R_OK))
		die_errno("--input: cannot read '%s'", path);
	if (!S_ISREG(file.st_mode))
		die("--input: '%s' is not a regular file, so it cannot be read again", path);
}

/* Refuses a program that memsc cannot serve, since both sides would then be native. */
static void check_service(char **command)
{
	struct program program;
	struct memsc_info info;
	const char *obstacle;
	int error = program_find(&program, command);

	if (error)
		errx(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run '%s': %s",
		     printable(program.binary), strerror(error));
	obstacle = binary_obstacle(program.kind);
	if (obstacle)
		die("cannot serve %s: it %s", program.binary, obstacle);
	obstacle = module_query(&info);
	if (obstacle)
		die("%s; see 'memsc doctor'", obstacle);
}

static void prepare_sides(struct schedule *plan, char **command)
{
	/* A program that was linked with memsc-gcc forwards unless it is told not to. */
	static char *native[] = { "MEMSC_DISABLE=1", "MEMSC_REQUIRE", NULL };
	static cpu_set_t cpus;
	char *words[ARRAY_SIZE(plan->run_options) + 4] = { layout_path(LAYOUT_COMMAND), "run" };
	unsigned int count = 2;

	for (size_t i = 0; i < ARRAY_SIZE(plan->run_options); i++)
		if (plan->run_options[i])
			words[count++] = plan->run_options[i];
	words[count++] = "--";
	words[count++] = command[0];

	plan->sides[ON_MEMSC].arguments = replace_first_word(command, words, count);
	plan->sides[NATIVE].arguments = command;
	plan->sides[NATIVE].variables = native;
	/* `memsc run` has the first turn, and says what is wrong with a bad list. */
	cpus = parse_cpus(plan->cpus);
	plan->sides[NATIVE].cpus = CPU_COUNT(&cpus) ? &cpus : NULL;
	/* The timed runs must not count calls, which takes time. */
	unsetenv("MEMSC_STATS");
	unsetenv(MEMSC_STATS_VARIABLE);
}

static bool can_redraw(const struct schedule *plan)
{
	return is_screen(stderr) && !plan->show_output;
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

static struct ending run_side(const struct schedule *plan, enum side side, enum child_output output)
{
	struct child child = plan->sides[side];

	child.input = plan->input;
	child.output = plan->show_output ? OUTPUT_SHOWN : output;
	return child_run(&child);
}

/* Ends the comparison if a run has failed, since its time means nothing. */
static void check_ending(const struct schedule *plan, enum side side, const struct ending *ending)
{
	int status = WIFEXITED(ending->status) ? WEXITSTATUS(ending->status) : -1;

	if (status == plan->status && !ending->interruption)
		return;
	clear_progress(plan);
	if (ending->interruption)
		raise(ending->interruption);
	fputs(ending->errors, stderr);
	/* `memsc run` has refused an option or a variable, and has said so. */
	if (side == ON_MEMSC && status == EXIT_TROUBLE && strstr(ending->errors, "memsc: "))
		exit(EXIT_TROUBLE);
	errx(side == ON_MEMSC && status == EXIT_TROUBLE ? EXIT_TROUBLE : EXIT_NEGATIVE,
	     "%s, '%s' %s; see --status and --show-output",
	     side == NATIVE ? "natively" : "on memsc", plan->sides[NATIVE].arguments[0],
	     ending_text(ending));
}

/* Fills the caches, and counts the calls. */
static void warm_up(const struct schedule *plan, struct memsc_stats *stats)
{
	struct shared_counts counts = counts_share();
	struct ending ending;

	show_progress(plan, "warming up");
	setenv(MEMSC_STATS_VARIABLE, counts.id, 1);
	ending = run_side(plan, ON_MEMSC, OUTPUT_ERRORS_KEPT);
	unsetenv(MEMSC_STATS_VARIABLE);
	*stats = *counts.stats;
	check_ending(plan, ON_MEMSC, &ending);

	ending = run_side(plan, NATIVE, OUTPUT_ERRORS_KEPT);
	check_ending(plan, NATIVE, &ending);
}

static void measure(const struct schedule *plan, struct comparison *comparison)
{
	double spent = 0;

	comparison->pairs = plan->pairs;
	for (int pair = 0; pair < plan->pairs; pair++) {
		char *left =
			pair ? format(", about %.0f s left", spent / pair * (plan->pairs - pair)) :
			       "";

		show_progress(plan, format("pair %d of %d%s", pair + 1, plan->pairs, left));
		/* The sides take turns to go first, so that a drift favours neither. */
		for (int turn = 0; turn < SIDES; turn++) {
			enum side side = (pair + turn) % SIDES;
			struct ending ending = run_side(plan, side, OUTPUT_DISCARDED);

			check_ending(plan, side, &ending);
			comparison->wall[side][pair] = ending.wall;
			comparison->cpu[side][pair] = ending.cpu;
			spent += ending.wall;
		}
	}
	clear_progress(plan);
}

int command_compare(int argc, char **argv)
{
	struct schedule plan = { .pairs = DEFAULT_PAIRS, .cpus = getenv("MEMSC_CPUS") };
	static struct comparison comparison;

	parse_options(argc, argv, &plan);
	if (plan.input)
		check_input(plan.input);
	check_service(argv + optind);
	prepare_sides(&plan, argv + optind);
	warm_up(&plan, &comparison.stats);
	measure(&plan, &comparison);
	comparison_print(&comparison, plan.json);
	return finish_output();
}
