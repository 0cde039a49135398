// SPDX-License-Identifier: MIT
/* These subcommands are programs of their own, so that `memsc run` stays quick to start. */
#include <unistd.h>

#include "cli.h"
#include "commands.h"
#include "domains.h"
#include "layout.h"
#include "program.h"

static int hand_over(const char *part, char **argv)
{
	char *words[] = { "memsc", argv[0] };
	char *path = layout_path(part);

	execv(path, replace_first_word(argv, words, ARRAY_SIZE(words)));
	die_errno("memsc is not completely built or installed: %s", path);
}

int command_domain(int argc __attribute__((unused)), char **argv)
{
	export_variable(DOMAINS_DIRECTORY_VARIABLE, domains_directory());
	return hand_over(LAYOUT_DOMAIN, argv);
}

int command_inspect(int argc __attribute__((unused)), char **argv)
{
	return hand_over(LAYOUT_INSPECT, argv);
}

int command_prog(int argc __attribute__((unused)), char **argv)
{
	return hand_over(LAYOUT_PROG, argv);
}
