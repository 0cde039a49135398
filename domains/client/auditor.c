// SPDX-License-Identifier: MIT
/*
 * A library of its own, for LD_AUDIT. glibc's loader makes its own system calls, some before the client
 * has started, and would take libraries from the directory that a mount hides.
 */
#include <link.h>

#include "walks.h"

#define EXPORTED __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))

/* The client says so if the variable is wrong. */
__attribute__((constructor)) static void start(int argc UNUSED, char **argv UNUSED, char **envp)
{
	if (!services_read(envp))
		service_count = 0;
}

/* Nothing here needs more than the first version. */
EXPORTED unsigned int la_version(unsigned int version UNUSED)
{
	return 1;
}

/* A path that does not exist gives ENOENT, and lets a search go on. Null would do neither. */
EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie UNUSED, unsigned int flag UNUSED)
{
	if (*name != '$' && walk_misleads_loader(name))
		return (char *)"/proc/(no library can be loaded from a domain's mount)";
	return (char *)name;
}

/* The loader asks nothing more once it has expanded a path such as $ORIGIN/name. */
EXPORTED unsigned int la_objopen(struct link_map *map, Lmid_t lmid UNUSED, uintptr_t *cookie UNUSED)
{
	walk_check_loaded(map->l_name);
	return 0;
}
