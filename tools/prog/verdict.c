// SPDX-License-Identifier: MIT
/* Of the verifier's log, a reader needs the last line of source and the complaint after it. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "prog.h"

#define INDEX "index the area with memsc_at() or memsc_view(), and keep arrays off the stack"
#define LOOP "write loops with memsc_for(), and start other counters from memsc_opaque(0)"

static const struct {
	const char *complaint, *advice;
} known[] = {
	{ "pointer arithmetic with it prohibited", INDEX },
	{ "variable stack access", INDEX },
	{ "variable offset stack", INDEX },
	{ "unbounded", INDEX },
	{ "math between", INDEX },
	{ "invalid access to memory", INDEX },
	{ "infinite loop", LOOP },
	{ "back-edge", LOOP },
	{ "too large. Processed", LOOP },
	{ "too complex", LOOP },
	{ "leaks addr", "store and pass memsc_address(), not a pointer" },
	{ "invalid mem access 'scalar'", "reach the process's memory through memsc_copy()" },
	{ "non-GPL", "state a licence that is compatible with the GPL, with MEMSC_LICENSE()" },
	{ "is not allowed", "the module has refused it; dmesg says why" },
	{ "stack size", "keep large variables in the area" },
};

/* An instruction, a branch, the registers or the statistics. */
static bool is_routine(const char *line)
{
	static const char *const starts[] = {
		"from ",	"processed ", "func#", "verification time", "stack depth",
		"mark_precise", "Live regs",  " ",     "cur state:",	    "old state:"
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (!strncmp(line, starts[i], strlen(starts[i])))
			return true;
	return isdigit((unsigned char)*line);
}

static void show_source(char *line)
{
	char *place = strrchr(line, '@');

	if (place && place > line) {
		place[-1] = 0;
		fprintf(stderr, "  at %s\n", place + 2);
	}
	fprintf(stderr, "     %s\n", line + strspn(line, "; \t"));
}

void explain_refusal(const char *file, char *log, int error)
{
	const char *complaint = "", *advice = NULL;
	char *source = NULL;

	for (char *line = strtok(log, "\n"); line; line = strtok(NULL, "\n")) {
		/* Newer kernels go on with a long report of their own. */
		if (*complaint && strstr(line, "Verification failed:") == line)
			break;
		if (*line == ';' || isdigit((unsigned char)*line))
			complaint = "";
		if (*line == ';')
			source = line;
		else if (!is_routine(line))
			complaint = format("%s  %s\n", complaint, line);
	}
	if (!*complaint)
		die("cannot load %s: %s; --verbose shows more", file, strerror(error));
	warnx("the kernel's verifier refuses %s:", file);
	if (source)
		show_source(source);
	fputs(complaint, stderr);
	for (size_t i = 0; !advice && i < ARRAY_SIZE(known); i++)
		if (strstr(complaint, known[i].complaint))
			advice = known[i].advice;
	fprintf(stderr, "  fix: %s\n",
		advice ?: "see memsc-programs(7); --verbose shows the whole log");
	exit(EXIT_TROUBLE);
}
