// SPDX-License-Identifier: MIT
/* memsc stat: watches what becomes of processes' calls. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "activity.h"
#include "cli.h"
#include "inspect.h"
#include "module.h"
#include "per_thread/per_thread.h"
#include "remote.h"
#include "text.h"
#include "textio.h"
#include "tree.h"

#define LEAST_INTERVAL 0.01
#define MOST_INTERVAL 3600.0
#define CLEAR_SCREEN "\033[H\033[J"
/* Lines of the screen that show no process: the heading, four at the end, and the cursor's. */
#define OTHER_LINES 6

static const char help[] =
	"usage: memsc stat [OPTION...] [PID]\n"
	"       memsc stat --per-thread [OPTION...] PID | -- CMD [ARG...]\n"
	"\n"
	"Shows what becomes of the calls of PID and its descendants, or of each process that\n"
	"uses the module: the share that memsc serves; the calls that trap, are deferred and\n"
	"are forwarded; the CPU use of senders and workers; why calls came back; and which\n"
	"calls trap most.\n"
	"\n"
	"  --interval SECONDS  the time that a report covers, from 0.01 to 3600 (default: 1)\n"
	"  --count N           stop after N reports; 0 for never (default: 0 on a terminal,\n"
	"                      otherwise 1)\n"
	"  --json              print each report as one line of JSON\n"
	"  --no-trapped        do not count trapped calls; counting them needs root, and\n"
	"                      meanwhile slows every system call of the machine a little\n"
	"  --domains           show each thread's calls to service domains instead\n"
	"  --per-thread        show each thread's CPU time instead, with its share of workers\n"
	"                      and senders; for CMD once, at its end\n"
	"  --events LIST       with --per-thread, also count these perf events, such as\n"
	"                      cycles,page-faults; -e for short\n"
	"  -h, --help          print this\n"
	"\n"
	"It also stops when PID ends. The exit status is 1 if there is nothing to count for\n"
	"PID, and 125 if memsc fails.\n"
	"\n"
	"Examples:\n"
	"  memsc stat\n"
	"  memsc stat --per-thread -e cycles -- memsc run -- redis-server\n"
	"  memsc stat --json --interval 10 --count 0 $(pidof redis-server) >>redis.jsonl\n";

struct watch {
	pid_t pid; /* 0 for all */
	double interval;
	long count;
	bool json, domains;
	struct per_thread per_thread;
	const char *uncounted; /* why trapped calls are not counted, or null */
};

static double parse_interval(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*memsc_skip_space(end) || !(seconds >= LEAST_INTERVAL && seconds <= MOST_INTERVAL))
		die("--interval must be from %g to %g seconds, not '%s'", LEAST_INTERVAL,
		    MOST_INTERVAL, text);
	return seconds;
}

static void parse_options(int argc, char **argv, struct watch *watch)
{
	static const struct option options[] = {
		{ "interval", required_argument, NULL, 'i' },
		{ "count", required_argument, NULL, 'c' },
		{ "json", no_argument, NULL, 'j' },
		{ "no-trapped", no_argument, NULL, 't' },
		{ "domains", no_argument, NULL, 'd' },
		{ "per-thread", no_argument, NULL, 'p' },
		{ "events", required_argument, NULL, 'e' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	while ((option = next_option_or_letter("stat", argc, argv, options, ":he:")) != -1) {
		switch (option) {
		case 'i':
			watch->interval = parse_interval(optarg);
			break;
		case 'c':
			watch->count = parse_number("--count", optarg, 0, INT_MAX);
			break;
		case 't':
			watch->uncounted = "--no-trapped was given";
			break;
		case 'd':
			watch->domains = true;
			break;
		case 'p':
			watch->per_thread.wanted = true;
			break;
		case 'e':
			events_parse(&watch->per_thread.events, optarg);
			break;
		case 'j':
			watch->json = true;
			break;
		default:
			fputs(help, stdout);
			exit(finish_output());
		}
	}
	if (watch->domains && watch->per_thread.wanted)
		die("--domains and --per-thread are two reports; name one");
	if (per_thread_takes(&watch->per_thread, argv + optind))
		return;
	if (argc - optind > 1)
		die("'%s' is one too many; name the topmost process, or none for all",
		    argv[optind + 1]);
	if (argv[optind])
		watch->pid = parse_process(argv[optind]);
}

static void check_module(void)
{
	struct memsc_info info;
	const char *obstacle = module_query(&info);

	if (obstacle)
		die("%s; see 'memsc doctor'", obstacle);
	if (!(info.features & MEMSC_FEATURE_STAT))
		die("the loaded module keeps no counters; load the one of this version");
}

static bool has_ended(pid_t pid)
{
	return kill(pid, 0) && errno == ESRCH;
}

static size_t rows_on_screen(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || size.ws_row <= OTHER_LINES)
		return SIZE_MAX;
	return size.ws_row - OTHER_LINES;
}

static void report(const struct watch *watch, const struct moment *start, const struct moment *end)
{
	struct interval interval = interval_between(start, end);
	bool live = is_screen(stdout) && !watch->count;

	if (watch->json) {
		activities_print_json(&interval, watch->uncounted);
	} else {
		fputs(live ? CLEAR_SCREEN : "", stdout);
		activities_print(&interval, watch->uncounted, live ? rows_on_screen() : SIZE_MAX);
	}
	finish_output();
	interval_free(&interval);
}

/* Without the trapped calls, a tree of which the module knows nothing would show only zeros. */
static void check_tree(const struct watch *watch, const struct moment *now)
{
	bool known = !watch->uncounted;

	if (has_ended(watch->pid))
		errx(EXIT_NEGATIVE, "there is no process %d", watch->pid);
	for (size_t i = 0; i < now->tree.count && !known; i++)
		known = sample_find(&now->module, now->tree.members[i].pid);
	if (!known)
		errx(EXIT_NEGATIVE,
		     "the tree of process %d has no ring and defers no sends, or is not yours; see 'memsc doctor %d'\n"
		     "memsc: its trapped calls are not counted: %s",
		     watch->pid, watch->pid, watch->uncounted);
}

int command_stat(int argc, char **argv)
{
	struct watch watch = { .interval = 1, .count = !isatty(STDOUT_FILENO) };
	struct moment start, end;

	parse_options(argc, argv, &watch);
	if (watch.domains)
		return remote_stat(watch.pid, watch.interval, watch.count, watch.json);
	check_module();
	if (watch.per_thread.wanted)
		return per_thread_stat(&watch.per_thread, watch.interval, watch.count, watch.json);
	watch.uncounted = watch.uncounted ?: traps_start();
	start = moment_take(watch.pid);
	if (watch.pid)
		check_tree(&watch, &start);

	for (long done = 0; !watch.count || done < watch.count; done++) {
		sleep_seconds(watch.interval);
		if (watch.pid && has_ended(watch.pid))
			break;
		end = moment_take(watch.pid);
		report(&watch, &start, &end);
		moment_free(&start);
		start = end;
	}
	moment_free(&start);
	return 0;
}
