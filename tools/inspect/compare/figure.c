// SPDX-License-Identifier: MIT
#include "figure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "text.h"
#include "textio.h"

void figure_compile(regex_t *expression, const char *pattern)
{
	int error = regcomp(expression, pattern, REG_EXTENDED);
	char reason[128];

	if (error) {
		regerror(error, expression, reason, sizeof(reason));
		die("--figure: '%s' is no regular expression: %s", pattern, reason);
	}
	if (!expression->re_nsub)
		die("--figure needs brackets around the number, as in '([0-9.]+) requests'");
}

const char *figure_find(const regex_t *expression, const char *output, double *figure)
{
	char *copy = allocated(strdup(output)), *rest = copy, *line, *end;
	const char *number = NULL, *failure = NULL;
	regmatch_t match[2];

	while ((line = strsep(&rest, "\r\n"))) {
		if (regexec(expression, line, ARRAY_SIZE(match), match, 0) || match[1].rm_so < 0)
			continue;
		line[match[1].rm_eo] = '\0';
		number = line + match[1].rm_so;
	}
	if (!number) {
		failure = "printed no line that matches --figure";
	} else {
		*figure = strtod(number, &end);
		if (*memsc_skip_space(end) || !isfinite(*figure) || *figure <= 0)
			failure = format(
				"printed '%s' as its figure, which is no plain number above 0",
				printable(number));
	}
	free(copy);
	return failure;
}
