// SPDX-License-Identifier: MIT
/* memsc stat: watches the module's counters. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "activity.h"
#include "cli.h"
#include "inspect.h"
#include "module.h"
#include "sample.h"
#include "text.h"
#include "textio.h"

#define LEAST_INTERVAL 0.01
#define MOST_INTERVAL 3600.0
#define CLEAR_SCREEN "\033[H\033[J"
/* Lines of the screen that show no process: the heading, "and N more" and the cursor's. */
#define OTHER_LINES 3

static const char help[] =
	"usage: memsc stat [OPTION...] [PID]\n"
	"\n"
	"Shows what the module does for a process, or for each that you may see: the sends\n"
	"deferred per second and the senders' CPU use; the calls posted per second, the share\n"
	"that workers ran, the calls in a batch, the traps that wake or await a worker, the\n"
	"workers and their CPU use, and why calls came back.\n"
	"\n"
	"  --interval SECONDS  the time that a report covers, from 0.01 to 3600 (default: 1)\n"
	"  --count N           stop after N reports; 0 for never (default: 0 on a terminal,\n"
	"                      otherwise 1)\n"
	"  --json              print each report as one line of JSON\n"
	"  -h, --help          print this\n"
	"\n"
	"It also stops when PID ends. The exit status is 1 if PID has neither a ring nor\n"
	"deferred sends, or is not yours to see, and 125 if memsc fails.\n"
	"\n"
	"Examples:\n"
	"  memsc stat\n"
	"  memsc stat --json --interval 10 --count 0 $(pidof redis-server) >>redis.jsonl\n";

struct watch {
	pid_t pid; /* 0 for all */
	double interval;
	long count;
	bool json;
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
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	while ((option = next_option("stat", argc, argv, options, true)) != -1) {
		switch (option) {
		case 'i':
			watch->interval = parse_interval(optarg);
			break;
		case 'c':
			watch->count = parse_number("--count", optarg, 0, INT_MAX);
			break;
		case 'j':
			watch->json = true;
			break;
		default:
			fputs(help, stdout);
			exit(finish_output());
		}
	}
	if (argc - optind > 1)
		die("'%s' is one too many; name one process, or none for all", argv[optind + 1]);
	if (argv[optind])
		watch->pid = parse_number("PID", argv[optind], 1, INT_MAX);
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

static char *command_of(pid_t pid)
{
	char *name = read_text("/proc/%d/comm", pid);
	char *safe = printable(name ?: "?");

	free(name);
	return safe;
}

static int busiest_first(const void *left, const void *right)
{
	const struct activity *a = left, *b = right;
	__u64 first = a->change.calls + a->change.deferred,
	      second = b->change.calls + b->change.deferred;

	if (first != second)
		return first < second ? 1 : -1;
	return a->total.pid - b->total.pid;
}

static size_t rows_on_screen(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || size.ws_row <= OTHER_LINES)
		return SIZE_MAX;
	return size.ws_row - OTHER_LINES;
}

static void report(const struct watch *watch, const struct snapshot *start,
		   const struct snapshot *end)
{
	struct activity *list = allocated(calloc(end->count + 1, sizeof(*list)));
	bool live = is_screen(stdout) && !watch->count;
	double seconds = end->time - start->time;

	for (size_t i = 0; i < end->count; i++) {
		list[i].total = end->processes[i];
		list[i].change = sample_change(start, &end->processes[i]);
		list[i].command = command_of(end->processes[i].pid);
	}
	qsort(list, end->count, sizeof(*list), busiest_first);

	if (watch->json) {
		activities_print_json(list, end->count, seconds);
	} else {
		fputs(live ? CLEAR_SCREEN : "", stdout);
		activities_print(list, end->count, seconds, live ? rows_on_screen() : SIZE_MAX);
	}
	finish_output();

	for (size_t i = 0; i < end->count; i++)
		free(list[i].command);
	free(list);
}

static void pause_for(double seconds)
{
	struct timespec time = { .tv_sec = (time_t)seconds };

	time.tv_nsec = (long)((seconds - time.tv_sec) * 1e9);
	nanosleep(&time, NULL);
}

int command_stat(int argc, char **argv)
{
	struct watch watch = { .interval = 1, .count = !isatty(STDOUT_FILENO) };
	struct snapshot start, end;

	parse_options(argc, argv, &watch);
	check_module();
	start = sample_take(watch.pid);
	if (watch.pid && !start.count && has_ended(watch.pid))
		errx(EXIT_NEGATIVE, "there is no process %d", watch.pid);
	if (watch.pid && !start.count)
		errx(EXIT_NEGATIVE,
		     "process %d has no ring and defers no sends, or is not yours; see 'memsc doctor %d'",
		     watch.pid, watch.pid);

	for (long done = 0; !watch.count || done < watch.count; done++) {
		pause_for(watch.interval);
		if (watch.pid && has_ended(watch.pid))
			break;
		end = sample_take(watch.pid);
		report(&watch, &start, &end);
		free(start.processes);
		start = end;
	}
	free(start.processes);
	return 0;
}
