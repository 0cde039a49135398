/* SPDX-License-Identifier: MIT */
/* The services that `memsc run` has asked for: each --mount, and --net. They never change. */
#ifndef MEMSC_DOMAIN_SERVICES_H
#define MEMSC_DOMAIN_SERVICES_H

#include <sys/un.h>

#include "basics.h"
#include "memsc_domains.h"

#define MAX_SERVICES (MEMSC_MAX_MOUNTS + 1)
#define NO_SERVICE (-1)

struct remote_service {
	struct sockaddr_un supervisor;
	const char *directory; /* empty for the network */
	size_t length;
	size_t parent_length; /* up to and with the last slash */
};

extern struct remote_service services[MAX_SERVICES];
extern int service_count;
extern int network_service;
/* "MEMSC_DOMAINS=...", for the programs that this one executes. */
extern char *services_variable;

/* False if the variable is missing or malformed. */
bool services_read(char *const *envp);

static inline bool services_have_mount(void)
{
	return service_count > (network_service != NO_SERVICE);
}

/* What a call gets if the domain has failed, or its reply makes no sense. */
static inline long service_failure(int service)
{
	return service == network_service ? -ECONNRESET : -EIO;
}

/* What follows the mount's directory in the canonical @path, or null if that lies elsewhere. */
static inline const char *service_below(int service, const char *path)
{
	const char *rest = memsc_after(path, services[service].directory);

	return service != network_service && rest && (!*rest || *rest == '/') ? rest : NULL;
}

/* The mount that the canonical @path lies in, or NO_SERVICE. */
int service_of_path(const char *path);

#endif
