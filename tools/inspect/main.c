// SPDX-License-Identifier: MIT
#include <string.h>

#include "cli.h"
#include "inspect.h"

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	if (!strcmp(name, "compare"))
		return command_compare(argc - 1, argv + 1);
	if (!strcmp(name, "doctor"))
		return command_doctor(argc - 1, argv + 1);
	if (!strcmp(name, "stat"))
		return command_stat(argc - 1, argv + 1);
	die("this is a part of the memsc command; see 'memsc --help'");
}
