// SPDX-License-Identifier: MIT
/* memsc doctor: finds what keeps memsc from serving a user, a program or a process. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks.h"
#include "cli.h"
#include "finding.h"
#include "inspect.h"
#include "memsc_sends_abi.h"
#include "text.h"
#include "textio.h"

static const char help[] =
	"usage: memsc doctor [PID | PROGRAM]\n"
	"\n"
	"Checks whether memsc can serve you, a program or a running process, and gives the\n"
	"fix for whatever is in the way. It changes nothing, and does not run PROGRAM.\n"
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

char *subject_field(const struct subject *subject, const char *name)
{
	char *label = format("\n%s:\t", name);
	const char *line = strstr(subject->status, label);
	const char *value = line ? line + strlen(label) : "";

	free(label);
	return format("%.*s", (int)strcspn(value, "\n"), value);
}

unsigned int subject_mappings(const struct subject *subject)
{
	char *maps = read_text("%s/maps", subject->directory), *rest = maps, *line;
	unsigned int found = 0;

	while ((line = strsep(&rest, "\n"))) {
		if (strstr(line, " " MEMSC_DEVICE ":trigger"))
			found |= MAPS_TRIGGER;
		else if (strstr(line, " " MEMSC_DEVICE ":outbox"))
			found |= MAPS_OUTBOX;
		else if (strstr(line, " " MEMSC_DEVICE))
			found |= MAPS_RING;
	}
	free(maps);
	return found;
}

/* @pid is 0 for this process. */
static struct subject find_subject(pid_t pid)
{
	struct subject subject = {
		.pid = pid,
		.directory = pid ? format("/proc/%d", pid) : "/proc/self",
		.name = pid ? format("process %d", pid) : "this process",
	};

	subject.status = read_text("%s/status", subject.directory);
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
	char *operand;
	bool usable;

	if (next_option("doctor", argc, argv, options, true) != -1) {
		fputs(help, stdout);
		return finish_output();
	}
	if (argc - optind > 1)
		die("'%s' is one too many; name one process or program", argv[optind + 1]);
	operand = argv[optind];
	subject = find_subject(operand && memsc_parse_number(operand, LONG_MAX / 100) >= 0 ?
				       parse_number("PID", operand, 1, INT_MAX) :
				       0);

	usable = check_module(&info);
	if (usable) {
		check_cores(&subject, &info);
		check_sends(&subject, &info);
		check_policy();
		check_forwarding();
	}
	if (subject.pid)
		check_process(&subject);
	else if (operand)
		check_program(operand);
	else
		check_glibc();
	if (subject.pid && usable && (info.features & MEMSC_FEATURE_STAT))
		check_counts(&subject);
	return finish_output() ?: problems_found() ? EXIT_NEGATIVE : 0;
}
