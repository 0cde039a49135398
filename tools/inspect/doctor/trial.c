// SPDX-License-Identifier: MIT
/*
 * Tries the preload library on a harmless program. Only root can list audit rules, and nobody can
 * read an inherited filter, so a trial is the one sure way to learn what they allow.
 */
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "checks.h"
#include "cli.h"
#include "dry_run.h"
#include "finding.h"
#include "layout.h"
#include "obstacle.h"
#include "stats.h"

/* Returns null after a success, and otherwise what went wrong. */
static const char *try_with(char *variable, char *sends)
{
	return dry_run(NULL, (char *[]){ variable, sends, NULL });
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

static const char *how_to_plan(void)
{
	static const char multiarch[] = "/lib/x86_64-linux-gnu/libc.so.6";

	if (access(layout_path(LAYOUT_PLANNER), X_OK))
		return "build memsc with Zydis; see \"Optional parts\" in memsc-install(7)";
	return format("sudo memsc-plan --directory %s %s", layout_path(LAYOUT_PLANS),
		      access(multiarch, F_OK) ? "/lib64/libc.so.6" : multiarch);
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
			   how_to_plan());
	else if (strstr(failure, "MEMSC_PRELOAD"))
		found_note(
			"glibc", failure,
			"remove that cause, or accept interposing; see \"The two methods\" in memsc-preload(7)");
	else if (!problems_found())
		found_problem("glibc", failure, "build and install memsc again");
}
