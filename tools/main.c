// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>

#include "cli.h"
#include "commands.h"
#include "memsc_abi.h"
#include "memsc_version.h"
#include "notes.h"

/* The command is static, but a launcher under --require may start it: it checks CMD itself. */
NOTE_DEFINE(NOTE_MEMSC_COMMAND, MEMSC_ABI_VERSION);

static const struct subcommand {
	const char *name;
	int (*main)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "run", command_run, "run a program with its system calls served by kernel workers" },
	{ "compare", command_inspect, "time a program natively and on memsc, and give a verdict" },
	{ "doctor", command_inspect, "find what keeps memsc from working, and how to fix it" },
	{ "stat", command_inspect, "watch the calls, bounces and workers of running processes" },
	{ "prog", command_prog, "build, load, list and unload programs that run in the kernel" },
	{ "domain", command_domain, "start, list and stop kernels that serve files and sockets" },
	{ "bench", command_bench, "measure memsc against plain traps and io_uring" },
};

static int help(void)
{
	puts("usage: memsc COMMAND [ARGUMENT...]\n"
	     "       memsc --help | --version\n"
	     "\n"
	     "Commands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-9s%s\n", commands[i].name, commands[i].summary);
	puts("\n"
	     "Examples:\n"
	     "  memsc run --stats -- tar cf /tmp/include.tar /usr/include\n"
	     "  memsc compare -- tar cf /tmp/include.tar /usr/include\n"
	     "  memsc doctor nginx\n"
	     "  memsc bench getppid\n"
	     "\n"
	     "'memsc COMMAND --help' describes a command.");
	return finish_output();
}

int main(int argc, char **argv)
{
	if (argc < 2)
		die("no command given; see 'memsc --help'");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		return help();
	if (!strcmp(argv[1], "--version")) {
		printf("memsc %s (ring ABI %d)\n", MEMSC_VERSION, MEMSC_ABI_VERSION);
		return finish_output();
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].main(argc - 1, argv + 1);
	die("unknown %s '%s'; see 'memsc --help'", argv[1][0] == '-' ? "option" : "command",
	    argv[1]);
}
