// SPDX-License-Identifier: MIT
/* What the probe has in addition when it is built with AddressSanitizer. */
#include <stdlib.h>

#include "probe.h"

const char *__asan_default_options(void)
{
	return "exitcode=42";
}

SCENARIO(double_free)
{
	static void *volatile block;

	block = malloc(1);
	free(block);
	free(block);
}
