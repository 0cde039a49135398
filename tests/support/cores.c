// SPDX-License-Identifier: MIT
#include "cores.h"

#include <err.h>
#include <stdio.h>

#include "guest.h"

static char usual[256];

__attribute__((constructor)) static void remember_usual_cores(void)
{
	FILE *parameter = fopen("/sys/module/memsc/parameters/cpus", "r");

	if (!parameter || !fgets(usual, sizeof(usual), parameter))
		err(1, "cannot read the module's dedicated cores");
	fclose(parameter);
}

void dedicate_cores(const char *list)
{
	set_module_parameter("cpus", "%s\n", list);
}

void dedicate_usual_cores(void)
{
	dedicate_cores(usual);
}
