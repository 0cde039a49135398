// SPDX-License-Identifier: MIT
/* Times an unmodified program, with or without `memsc run` in front. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"
#include "counts.h"
#include "layout.h"
#include "program.h"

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

static pid_t start(char **arguments)
{
	pid_t child = bench_fork();
	int null;

	if (child)
		return child;
	null = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
		die_errno("/dev/null");
	/* Another locale would add computing, such as collation, that hides the calls. */
	setenv("LC_ALL", "C", 1);
	execvp(arguments[0], arguments);
	die_errno("cannot run %s", arguments[0]);
}

static void run_command(const struct command *command, char **arguments)
{
	int copies = command->copies ?: 1;
	pid_t *children = allocated(calloc(copies, sizeof(*children)));

	if (copies > 1)
		bench_use_both_cpus();
	for (int i = 0; i < copies; i++)
		children[i] = start(arguments);
	for (int i = 0; i < copies; i++)
		bench_reap(children[i], command->argv[0]);
	free(children);
}

static void time_command(struct trial *trial, const struct command *command, char **arguments)
{
	int repeats = command->repeats ?: 1;

	trial_start(trial);
	for (int i = 0; i < repeats; i++)
		run_command(command, arguments);
	trial_stop(trial, repeats);
}

void run_native(struct trial *trial, const struct variant *variant)
{
	time_command(trial, variant->data, command_line(trial, variant->data));
}

void bench_sum_calls(const struct memsc_stats *stats, uint64_t *forwarded, uint64_t *calls)
{
	if (!stats->threads)
		die("the program ran without memsc's router");
	*forwarded = *calls = 0;
	for (int shard = 0; shard < MEMSC_STATS_SHARDS; shard++) {
		*forwarded += stats->counts[shard][MEMSC_FORWARDED];
		*forwarded += stats->counts[shard][MEMSC_DEFERRED];
		for (int outcome = 0; outcome < MEMSC_OUTCOMES; outcome++)
			*calls += stats->counts[shard][outcome];
	}
}

void run_under_memsc(struct trial *trial, const struct variant *variant)
{
	const struct command *command = variant->data;
	char **arguments = command_line(trial, command);
	char *words[] = { layout_path(LAYOUT_COMMAND), "run", "--", arguments[0] };
	struct shared_counts counts = { 0 };
	uint64_t forwarded, calls;

	arguments = replace_first_word(arguments, words, ARRAY_SIZE(words));
	if (trial_counts(trial)) {
		counts = counts_share();
		setenv(MEMSC_STATS_VARIABLE, counts.id, 1);
	}
	time_command(trial, command, arguments);
	if (counts.stats) {
		bench_sum_calls(counts.stats, &forwarded, &calls);
		trial_forwarded(trial, forwarded, calls);
	}
}

void run_forwarded(struct trial *trial, const struct variant *variant)
{
	setenv("MEMSC_POLICY", "always", 1);
	run_under_memsc(trial, variant);
}
