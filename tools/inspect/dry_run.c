// SPDX-License-Identifier: MIT
#include "dry_run.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "binary.h"
#include "child.h"
#include "cli.h"
#include "layout.h"
#include "settings.h"
#include "stats.h"

#define MOST_WORDS (MEMSC_SETTINGS + 16)

static char **append(char **end, char **words)
{
	while (words && *words)
		*end++ = *words++;
	return end;
}

bool has_glibc(void)
{
	struct memsc_binary trial;

	memsc_binary_read(&trial, AT_FDCWD, layout_path(LAYOUT_TRIAL));
	return !trial.interpreter || !access(trial.interpreter, X_OK);
}

const char *dry_run(char **options, char **variables)
{
	char *command = layout_path(LAYOUT_COMMAND);
	char *trial = layout_path(has_glibc() ? LAYOUT_TRIAL : LAYOUT_TRIAL_MUSL);
	char *arguments[MOST_WORDS] = { command, "run" }, **end = append(arguments + 2, options);
	char *environment[MOST_WORDS] = { "MEMSC_STATS", MEMSC_STATS_VARIABLE, "MEMSC_REQUIRE" };
	struct child child = { arguments, environment, .output = OUTPUT_ERRORS_KEPT };
	struct ending ending;

	/* A bad value is left for `memsc run` to name. */
	if (memsc_setting_get(MEMSC_SET_THREADS, getenv) >= 0)
		*end++ = "--threads=0";
	append(end, (char *[]){ "--", trial, NULL });
	append(environment + 3, variables);
	ending = child_run(&child);
	if (ending.interruption)
		raise(ending.interruption);
	if (!ending.status)
		return NULL;
	if (WIFSIGNALED(ending.status) && WTERMSIG(ending.status) == SIGSYS)
		return memsc_outcome_text(MEMSC_BOUNCE_SECCOMP);
	ending.errors[strcspn(ending.errors, "\n")] = '\0';
	return *ending.errors ? ending.errors : format("the trial %s", ending_text(&ending));
}
