// SPDX-License-Identifier: MIT
/*
 * Tries the preload library on a harmless program. Only root can list audit rules, and nobody can
 * read an inherited filter, so a trial is the one sure way to learn what they allow.
 */
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "binary.h"
#include "checks.h"
#include "child.h"
#include "cli.h"
#include "finding.h"
#include "layout.h"
#include "obstacle.h"
#include "stats.h"

/* A container may have only musl. */
static bool has_glibc(void)
{
	return binary_has_loader(layout_path(LAYOUT_TRIAL));
}

/* Returns null after a success, and otherwise what went wrong. */
static const char *try_with(char *variable, char *sends)
{
	char *command = layout_path(LAYOUT_COMMAND);
	char *trial = layout_path(has_glibc() ? LAYOUT_TRIAL : LAYOUT_TRIAL_MUSL);
	char *arguments[] = { command, "run", "--", trial, NULL };
	char *variables[] = { variable, sends, "MEMSC_STATS", "MEMSC_STATS_SHM", NULL };
	struct child child = { arguments, variables, .output = OUTPUT_ERRORS_KEPT };
	struct ending ending = child_run(&child);

	if (ending.interruption)
		raise(ending.interruption);
	if (!ending.status)
		return NULL;
	if (WIFSIGNALED(ending.status) && WTERMSIG(ending.status) == SIGSYS)
		return memsc_outcome_text(MEMSC_BOUNCE_SECCOMP);
	ending.errors[strcspn(ending.errors, "\n")] = '\0';
	return *ending.errors ? ending.errors : format("the trial %s", ending_text(&ending));
}

static bool is_filtered(void)
{
	return prctl(PR_GET_SECCOMP) > 0;
}

void check_forwarding(void)
{
	const char *failure = try_with("MEMSC_REQUIRE=1", "MEMSC_SENDS=direct");

	if (!failure) {
		found_ok("seccomp", is_filtered() ? "your filter allows forwarding" :
						    "you are under no filter");
		found_ok("audit", "no rule stops forwarding");
		found_ok("trial", "a worker ran a call");
		return;
	}
	for (unsigned int outcome = 1; outcome < MEMSC_OUTCOMES; outcome++) {
		if (strstr(failure, memsc_outcome_text(outcome))) {
			report_obstacle(outcome, !try_with("MEMSC_REQUIRE=1", "MEMSC_SENDS"));
			return;
		}
	}
	found_problem("trial", failure,
		      strstr(failure, "MEMSC_") ? "correct or unset that variable" :
						  "build and install memsc again");
}

void check_glibc(void)
{
	const char *failure;

	if (!has_glibc())
		return;
	/* The library would not try either: the filter might kill for it. */
	if (is_filtered()) {
		found_note("glibc",
			   "under a filter, stdio's calls and glibc's own are not forwarded",
			   "link the program with memsc-gcc, or run it without the filter");
		return;
	}
	failure = try_with("MEMSC_PRELOAD=rewrite", "MEMSC_SENDS");
	if (!failure)
		found_ok("glibc", "it can be rewritten, so its own calls are forwarded too");
	else if (strstr(failure, "x86-64"))
		found_ok("glibc", "on arm64 it is interposed, so stdio's calls and its own trap");
	else if (strstr(failure, "memsc-plan"))
		found_note("glibc", "this build has no plan, so fewer calls are forwarded",
			   format("sudo memsc-plan --directory %s /lib/x86_64-linux-gnu/libc.so.6",
				  layout_path(LAYOUT_PLANS)));
	else if (strstr(failure, "MEMSC_PRELOAD"))
		found_note("glibc", failure, "see \"The two methods\" in memsc-preload(7)");
	else if (!problems_found())
		found_problem("glibc", failure, "build and install memsc again");
}
