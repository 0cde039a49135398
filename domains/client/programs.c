// SPDX-License-Identifier: MIT
#include "programs.h"

#include "paths.h"

const char *program_obstacle(int at, const char *path, struct memsc_binary *binary)
{
	enum binary_kind kind = memsc_binary_follow(binary, at, path, path_is_diverted);

	if (binary->interpreter && kind != BINARY_MISSING && path_is_diverted(binary->interpreter))
		return "has its interpreter in a domain's mount, where nothing can be executed";
	return kind < BINARY_SCRIPT ? memsc_binary_domain_obstacle(kind, binary->loads_client) :
				      NULL;
}
