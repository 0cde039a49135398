// SPDX-License-Identifier: MIT
/* Times an unmodified program, with or without `memsc run` in front. */
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"
#include "layout.h"
#include "program.h"
#include "statsfile.h"

static char **command_line(struct trial *trial, const struct command *command)
{
	char *name = command->file ? layout_path(command->file) : (char *)command->argv[0];
	char **arguments = replace_first_word((char *const *)command->argv, &name, 1);
	struct program program;
	int error = program_find(&program, arguments);

	if (error)
		trial_skip(trial, "cannot run %s: %s", command->file ?: name, strerror(error));
	return arguments;
}

static void keep_to_two_cpus(void)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(machine.caller_cpu, &set);
	CPU_SET(machine.worker_cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		die_errno("cannot choose two CPUs");
}

static pid_t start(char **arguments, int null)
{
	pid_t child = bench_fork();

	if (child)
		return child;
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	execvp(arguments[0], arguments);
	die_errno("cannot run %s", arguments[0]);
}

static void time_command(struct trial *trial, const struct command *command, char **arguments)
{
	int copies = command->copies ?: 1;
	pid_t *children = allocated(calloc(copies, sizeof(*children)));
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0)
		die_errno("/dev/null");
	if (copies > 1)
		keep_to_two_cpus();
	/* Another locale would add computing, such as collation, that hides the calls. */
	setenv("LC_ALL", "C", 1);
	trial_start(trial);
	for (int i = 0; i < copies; i++)
		children[i] = start(arguments, null);
	for (int i = 0; i < copies; i++)
		bench_reap(children[i], command->argv[0]);
	trial_stop(trial, 1);
	free(children);
}

void run_native(struct trial *trial, const struct variant *variant)
{
	time_command(trial, variant->data, command_line(trial, variant->data));
}

void run_under_memsc(struct trial *trial, const struct variant *variant)
{
	char **arguments = command_line(trial, variant->data);
	char *words[] = { layout_path(LAYOUT_COMMAND), "run", "--", arguments[0] };
	char *directory = allocated(getcwd(NULL, 0));
	struct memsc_stats stats;
	struct stats_file file;

	stats_file_create(&file, directory);
	free(directory);
	setenv(STATS_FILE_VARIABLE, file.path, 1);
	time_command(trial, variant->data, replace_first_word(arguments, words, ARRAY_SIZE(words)));
	if (!stats_file_collect(&file, &stats))
		die("%s overwrote the statistics", arguments[0]);
	if (!stats.threads)
		die("%s ran without memsc's router", arguments[0]);
	for (int shard = 0; shard < MEMSC_STATS_SHARDS; shard++) {
		for (int outcome = 0; outcome < MEMSC_OUTCOMES; outcome++) {
			uint64_t count = stats.counts[shard][outcome];

			trial_forwarded(trial, outcome == MEMSC_FORWARDED ? count : 0, count);
		}
	}
}
