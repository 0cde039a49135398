/* SPDX-License-Identifier: MIT */
/* The options of `memsc compare`. */
#ifndef MEMSC_TOOLS_COMPARE_OPTIONS_H
#define MEMSC_TOOLS_COMPARE_OPTIONS_H

#include <regex.h>

#include "settings.h"

struct compare_options {
	char *run_options[MEMSC_SETTINGS]; /* "--option=value" for `memsc run`, or null */
	const char *cpus, *threads; /* from the option or else the variable, or null */
	const char *input;
	int pairs, status;
	bool json, show_output;
	/* For a server. */
	char *load, *ready;
	int timeout;
	bool has_figure, lower_is_better;
	regex_t figure;
};

/* Dies on a bad one. Leaves optind at the program's name. */
void compare_options_parse(int argc, char **argv, struct compare_options *plan);

#endif
