// SPDX-License-Identifier: MIT
/* `memsc bench`: its options, its scratch directory and its report. */
#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "machine.h"
#include "measure.h"
#include "memsc_version.h"
#include "supervise.h"
#include "table.h"
#include "text.h"

/* Changes only when a field goes away or changes its meaning. */
#define FORMAT_VERSION 1
#define JSON_DIGITS 6
#define OPEN_DIRECTORIES 16

extern const struct benchmark *const __start_benchmarks[], *const __stop_benchmarks[];

static const char help[] =
	"usage: memsc bench [OPTION...] [NAME...]\n"
	"\n"
	"Measures memsc on this machine, against plain traps and io_uring. With no NAME it\n"
	"runs every benchmark. Keep the machine otherwise idle.\n"
	"\n"
	"  --list      name the benchmarks\n"
	"  --json      report as JSON\n"
	"  --pairs N   run each variant N times (default: 7 or more; 3 if simulated)\n"
	"  --quick     only check that the benchmarks work: one pair, little work\n"
	"  -h, --help  print this\n"
	"\n"
	"Files are read in $TMPDIR, else in /var/tmp, which should be on a disk.\n"
	"The exit status is 125 if a benchmark fails.\n"
	"\n"
	"Examples:\n"
	"  memsc bench redis\n"
	"  memsc bench getppid statx\n"
	"  memsc bench --json >results.json\n"
	"  MEMSC_BACKEND=thread memsc bench pread\n";

static bool as_json;
static int pairs;
static char *scratch, *disk_scratch;
/* All benchmarks, and those named on the command line. Both lists end with a null. */
static const struct benchmark **known, **chosen;

static int compare_order(const void *a, const void *b)
{
	const struct benchmark *left = *(const struct benchmark *const *)a;
	const struct benchmark *right = *(const struct benchmark *const *)b;

	return left->order - right->order ?: strcmp(left->name, right->name);
}

static void find_benchmarks(void)
{
	size_t count = __stop_benchmarks - __start_benchmarks;

	known = allocated(calloc(count + 1, sizeof(void *)));
	chosen = allocated(calloc(count + 1, sizeof(void *)));
	memcpy(known, __start_benchmarks, count * sizeof(void *));
	qsort(known, count, sizeof(void *), compare_order);
}

static void choose(const char *name)
{
	const struct benchmark **benchmark = known, **slot = chosen;

	while (*benchmark && !memsc_is_word(name, (*benchmark)->name))
		benchmark++;
	if (!*benchmark)
		die("no benchmark is named '%s'; see 'memsc bench --list'", name);
	while (*slot && *slot != *benchmark)
		slot++;
	*slot = *benchmark;
}

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "list", no_argument, NULL, 'l' },	   { "json", no_argument, NULL, 'j' },
		{ "pairs", required_argument, NULL, 'p' }, { "quick", no_argument, NULL, 'q' },
		{ "help", no_argument, NULL, 'h' },	   { 0 },
	};
	int option;

	while ((option = next_option("bench", argc, argv, options, true)) != -1) {
		switch (option) {
		case 'j':
			as_json = true;
			break;
		case 'p':
			pairs = (int)parse_number("--pairs", optarg, 1, MAX_ROUNDS);
			break;
		case 'q':
			machine.quick = true;
			break;
		case 'l':
			for (const struct benchmark **each = known; *each; each++)
				printf("%-19s%s\n", (*each)->name, (*each)->summary);
			exit(finish_output());
		default:
			fputs(help, stdout);
			exit(finish_output());
		}
	}
	for (int i = optind; i < argc; i++)
		choose(argv[i]);
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
			int type __attribute__((unused)), struct FTW *place __attribute__((unused)))
{
	return remove(path) && errno != ENOENT;
}

static void remove_tree(const char *path)
{
	if (nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT))
		warn("cannot remove %s", path);
}

static int rounds_of(const struct benchmark *benchmark)
{
	if (pairs || machine.quick)
		return pairs ?: 1;
	if (machine.simulated)
		return benchmark->simulated_rounds ?: BENCH_SIMULATED_ROUNDS;
	return benchmark->rounds ?: BENCH_ROUNDS;
}

static json_t *run_one(const struct benchmark *benchmark)
{
	char *directory =
		format("%s/%s", benchmark->on_disk ? disk_scratch : scratch, benchmark->name);
	char *name = program_invocation_short_name;
	char *label = format("%s: %s", name, benchmark->name);
	json_t *lists;

	/* Every message of a failure then names the benchmark. */
	program_invocation_short_name = label;
	make_directory(directory, 0, 0);
	if (chdir(directory))
		die_errno("%s", directory);
	lists = measure(benchmark, rounds_of(benchmark));
	/* Close the benchmark's files, or removing them would not free their memory. */
	closefrom(STDERR_FILENO + 1);
	remove_tree(directory);
	free(directory);
	program_invocation_short_name = name;
	free(label);
	return lists;
}

static int run_all(void)
{
	json_t *report = allocated(
		json_pack("{si ss so sb}", "version", FORMAT_VERSION, "memsc", MEMSC_VERSION,
			  "machine", machine_probe(scratch, disk_scratch), "quick", machine.quick));
	json_t *summaries = allocated(json_object());

	json_object_update_new(report, measure_empty_lists());
	json_object_set_new(report, "benchmarks", summaries);
	if (!as_json)
		table_begin(report);
	for (const struct benchmark **each = *chosen ? chosen : known; *each; each++) {
		json_t *lists = run_one(*each), *list;
		const char *key;

		json_object_foreach(lists, key, list)
			json_array_extend(json_object_get(report, key), list);
		json_object_set_new(summaries, (*each)->name, json_string((*each)->summary));
		if (!as_json)
			table_add(*each, lists);
		json_decref(lists);
	}
	if (as_json) {
		json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(JSON_DIGITS));
		putchar('\n');
	}
	json_decref(report);
	return finish_output();
}

int main(int argc, char **argv)
{
	pid_t child;
	int status;

	find_benchmarks();
	parse_options(argc, argv);

	/* This process only stays to remove the files, however the run ends. */
	scratch = make_temporary_directory(NULL);
	disk_scratch = make_temporary_directory(getenv("TMPDIR") ?: "/var/tmp");
	child = supervise_fork();
	if (!child) {
		signal(SIGCHLD, SIG_DFL);
		return run_all();
	}
	if (child < 0) {
		warn("cannot fork");
		rmdir(scratch);
		rmdir(disk_scratch);
		return EXIT_TROUBLE;
	}
	status = supervise_wait(child);
	remove_tree(scratch);
	remove_tree(disk_scratch);
	supervise_exit(status);
}
