// SPDX-License-Identifier: MIT
/* memsc doctor: finds what keeps memsc from serving a user, a program or a process. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "checks.h"
#include "cli.h"
#include "finding.h"
#include "inspect.h"
#include "text.h"
#include "textio.h"
#include "tree.h"

static const char help[] =
	"usage: memsc doctor [PID | PROGRAM]\n"
	"\n"
	"Checks whether memsc can serve you, a program or a running process, and gives the\n"
	"fix for whatever is in the way. It changes nothing, and does not run PROGRAM.\n"
	"For PID it covers the descendants too, and says what share of their calls memsc\n"
	"serves at the moment; that needs root.\n"
	"\n"
	"  -h, --help  print this\n"
	"\n"
	"The exit status is 0 if calls can be forwarded or deferred, 1 if there is a problem,\n"
	"and 125 if memsc fails.\n"
	"\n"
	"Examples:\n"
	"  memsc doctor\n"
	"  memsc doctor nginx\n"
	"  sudo memsc doctor $(pidof redis-server)\n";

/* @pid is 0 for this process. */
static struct subject find_subject(pid_t pid)
{
	struct subject subject = subject_of(pid);

	if (subject.status)
		return subject;
	if (access("/proc/self", F_OK))
		die("/proc is not mounted");
	die("there is no process %d; for a program of that name, write ./%d", pid, pid);
}

int command_doctor(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };
	struct memsc_info info;
	struct subject subject;
	struct survey survey;
	bool usable, surveyed, can_defer = false;
	char *operand;
	pid_t root;

	if (next_option("doctor", argc, argv, options, true) != -1) {
		fputs(help, stdout);
		return finish_output();
	}
	if (argc - optind > 1)
		die("'%s' is one too many; name one process or program", argv[optind + 1]);
	operand = argv[optind];
	subject = find_subject(operand && memsc_parse_number(operand, LONG_MAX / 100) >= 0 ?
				       parse_process(operand) :
				       0);
	root = subject.pid;

	usable = check_module(&info);
	surveyed = root && usable && (info.features & MEMSC_FEATURE_STAT);
	if (surveyed) {
		struct subject busiest;

		survey = survey_take(root);
		busiest = subject_of(survey.busiest);
		if (busiest.status)
			subject = busiest;
	}
	if (usable) {
		check_cores(&subject, &info);
		can_defer = check_sends(&subject, &info);
		check_policy();
		check_forwarding();
	}
	if (root) {
		check_processes(root, &subject);
	} else if (operand) {
		check_program(operand);
	} else {
		check_glibc();
		check_threads(&subject, NULL);
	}
	if (surveyed)
		check_calls(&survey, can_defer);
	return finish_output() ?: problems_found() ? EXIT_NEGATIVE : 0;
}
