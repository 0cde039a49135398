// SPDX-License-Identifier: MIT
#include "options.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "figure.h"
#include "run_options.h"
#include "summary.h"

#define DEFAULT_PAIRS 10
#define DEFAULT_TIMEOUT 30
#define MOST_TIMEOUT 3600

static const char help[] =
	"usage: memsc compare [OPTION...] [--] CMD [ARGUMENT...]\n"
	"       memsc compare --load COMMAND [OPTION...] [--] SERVER [ARGUMENT...]\n"
	"\n"
	"Runs CMD natively and on memsc in turns, and says whether it gains. CMD must end by\n"
	"itself, and be safe to run many times. Keep the machine otherwise idle.\n"
	"With --load, each run starts SERVER, waits until it listens, times COMMAND outside\n"
	"memsc, and ends SERVER. --input and --status then apply to COMMAND.\n"
	"\n"
	"  --load COMMAND             the shell command that puts a load on SERVER\n"
	"  --figure PATTERN           judge by a number that the load prints, not by its time;\n"
	"                             a regular expression, with brackets around the number\n"
	"  --lower-is-better          that number is a latency or the like, not a rate\n"
	"  --ready COMMAND            wait until this succeeds, not until SERVER listens\n"
	"  --timeout SECONDS          SERVER's time to start, and to end (default: 30)\n"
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
	"  memsc compare --pairs 20 --policy always --input big.log -- sha256sum\n"
	"  memsc compare --load 'redis-benchmark -p 7000 -t set' -- redis-server --port 7000\n"
	"  memsc compare --load 'wrk http://localhost/' --figure 'Requests/sec: *(.*)' -- nginx\n";

static void check_input(const char *path)
{
	struct stat file;

	if (stat(path, &file) || access(path, R_OK))
		die_errno("--input: cannot read '%s'", path);
	if (!S_ISREG(file.st_mode))
		die("--input: '%s' is not a regular file, so it cannot be read again", path);
}

static char *check_command(const char *option, char *command)
{
	if (!memsc_unless_blank(command))
		die("%s needs a command", option);
	return command;
}

void compare_options_parse(int argc, char **argv, struct compare_options *plan)
{
	static const struct option options[] = {
		{ "pairs", required_argument, NULL, 'n' },
		{ "input", required_argument, NULL, 'i' },
		{ "show-output", no_argument, NULL, 'o' },
		{ "status", required_argument, NULL, 's' },
		{ "json", no_argument, NULL, 'j' },
		{ "load", required_argument, NULL, 'l' },
		{ "figure", required_argument, NULL, 'f' },
		{ "lower-is-better", no_argument, NULL, 'b' },
		{ "ready", required_argument, NULL, 'r' },
		{ "timeout", required_argument, NULL, 't' },
		RUN_OPTIONS_WITH_VALUES,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option, for_server = 0;

	*plan = (struct compare_options){
		.pairs = DEFAULT_PAIRS,
		.timeout = DEFAULT_TIMEOUT,
		.cpus = getenv("MEMSC_CPUS"),
		.threads = memsc_unless_blank(getenv("MEMSC_THREADS")),
	};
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
		case 'l':
			plan->load = check_command("--load", optarg);
			break;
		case 'f':
			figure_compile(&plan->figure, optarg);
			plan->has_figure = true;
			for_server = option;
			break;
		case 'b':
			plan->lower_is_better = true;
			break;
		case 'r':
			plan->ready = check_command("--ready", optarg);
			for_server = option;
			break;
		case 't':
			plan->timeout = parse_number("--timeout", optarg, 1, MOST_TIMEOUT);
			for_server = option;
			break;
		case 'h':
			fputs(help, stdout);
			exit(finish_output());
		default:
			plan->run_options[option] =
				format("%s=%s", option_name(options, option), optarg);
			if (option == MEMSC_SET_CPUS)
				plan->cpus = optarg;
			if (option == MEMSC_SET_THREADS)
				plan->threads = optarg;
		}
	}
	if (optind == argc)
		die("no program given; see 'memsc compare --help'");
	if (for_server && !plan->load)
		die("%s is for a server, and needs --load", option_name(options, for_server));
	if (plan->lower_is_better && !plan->has_figure)
		die("--lower-is-better needs --figure");
	if (plan->input)
		check_input(plan->input);
}
