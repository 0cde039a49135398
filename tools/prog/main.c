// SPDX-License-Identifier: MIT
/* memsc prog: the administrator's side of programs. */
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli.h"
#include "module.h"
#include "prog.h"

static struct {
	const char *group;
	bool replace, verbose;
} given;

static int help(void)
{
	puts("usage: memsc prog build SOURCE OBJECT [-- CLANG-OPTION...]\n"
	     "       memsc prog load [OPTION...] OBJECT [NAME]\n"
	     "       memsc prog list\n"
	     "       memsc prog unload NAME...\n"
	     "\n"
	     "Compiles a program for the kernel, or manages those that are pinned in\n" MEMSC_PINS
	     ". Loading and unloading need root. NAME is by default the\n"
	     "file's, up to its first dot; with a slash, it is a path in a BPF file system.\n"
	     "\n"
	     "Options of load:\n"
	     "  --group GROUP  who may run it; by default the group of " MEMSC_DEVICE "\n"
	     "  --replace      take the place of a program of that name\n"
	     "  --verbose      show all that libbpf and the verifier say\n"
	     "  -h, --help     show this help\n"
	     "\n"
	     "Examples:\n"
	     "  memsc prog build walk.prog.c walk.bpf.o\n"
	     "  sudo memsc prog load walk.bpf.o\n"
	     "  memsc prog list");
	return finish_output();
}

static gid_t find_group(void)
{
	const struct group *group = given.group ? getgrnam(given.group) : NULL;
	struct stat device;
	unsigned long number;
	char *end;

	if (group)
		return group->gr_gid;
	if (!given.group && stat(MEMSC_DEVICE, &device))
		die_errno(MEMSC_DEVICE);
	if (!given.group)
		return device.st_gid;
	number = strtoul(given.group, &end, 10);
	if (*end || end == given.group || number >= (gid_t)-1)
		die("there is no group '%s'", given.group);
	return (gid_t)number;
}

static void load(const char *file, const char *name)
{
	const char *base = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
	char *path = pin_path(name ?: format("%.*s", (int)strcspn(base, "."), base));
	struct memsc_info info;
	const char *fix, *reason = module_query(&info);
	gid_t group;

	if (reason)
		die("%s", reason);
	reason = module_programs_off(&info, &fix);
	if (reason)
		die("%s; %s", reason, fix);
	group = find_group();
	pin_program(load_program(file, given.verbose), path, group, given.replace);
}

static int act(const char *action, int count, char **operands)
{
	bool has_options = given.group || given.replace || given.verbose;

	if (has_options && strcmp(action, "load") != 0)
		die("only 'memsc prog load' takes options; see 'memsc prog --help'");
	if (!strcmp(action, "build") && count >= 2) {
		build_program(operands[0], operands[1], operands + 2);
	} else if (!strcmp(action, "load") && (count == 1 || count == 2)) {
		load(operands[0], operands[1]);
	} else if (!strcmp(action, "list") && !count) {
		list_pins();
	} else if (!strcmp(action, "unload") && count) {
		for (int i = 0; i < count; i++)
			unpin_program(pin_path(operands[i]));
	} else {
		die("cannot '%s' with %d operand%s; see 'memsc prog --help'", action, count,
		    count == 1 ? "" : "s");
	}
	return finish_output();
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "group", required_argument, NULL, 'g' },
		{ "replace", no_argument, NULL, 'r' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	if (argc < 2 || strcmp(argv[1], "prog") != 0)
		die("this is a part of the memsc command; see 'memsc --help'");
	argc--;
	argv++;
	while ((option = next_option("prog", argc, argv, options, true)) != -1) {
		if (option == 'h')
			return help();
		if (option == 'g')
			given.group = optarg;
		given.replace |= option == 'r';
		given.verbose |= option == 'v';
	}
	if (optind == argc)
		die("say build, load, list or unload; see 'memsc prog --help'");
	return act(argv[optind], argc - optind - 1, argv + optind + 1);
}
