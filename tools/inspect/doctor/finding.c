// SPDX-License-Identifier: MIT
#include "finding.h"

#include <stdlib.h>

#include "textio.h"

#define COLUMN 9

static unsigned int problems;

static void print_line(const char *colour, const char *level, const char *topic, const char *text)
{
	char *safe = printable(text);

	printf("%s%-*s%s%-*s%s\n", style(colour), COLUMN, level, style(STYLE_PLAIN), COLUMN, topic,
	       safe);
	free(safe);
}

void found_ok(const char *topic, const char *text)
{
	print_line(STYLE_GREEN, "ok", topic, text);
}

void found_note(const char *topic, const char *text, const char *fix)
{
	print_line(STYLE_YELLOW, "note", topic, text);
	print_line("", "", "  fix:", fix);
}

void found_problem(const char *topic, const char *text, const char *fix)
{
	problems++;
	print_line(STYLE_RED, "problem", topic, text);
	print_line("", "", "  fix:", fix);
}

void found_detail(const char *text)
{
	print_line("", "", "", text);
}

unsigned int problems_found(void)
{
	return problems;
}
