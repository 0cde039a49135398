// SPDX-License-Identifier: MIT
#include "domains.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli.h"
#include "divert.h"
#include "layout.h"
#include "memsc_domains.h"
#include "text.h"

/* With a domain's name, the path must fit the address of a socket. */
#define MAX_DIRECTORY 74

static char *chosen_directory(void)
{
	const char *given = getenv(DOMAINS_DIRECTORY_VARIABLE),
		   *runtime = getenv("XDG_RUNTIME_DIR");

	if (given && *given)
		return format("%s", given);
	if (runtime && *runtime)
		return format("%s/memsc-domains", runtime);
	return format("/tmp/memsc-domains-%u", geteuid());
}

char *domains_directory(void)
{
	char *chosen = chosen_directory(), *path;
	struct stat status;

	if ((mkdir(chosen, 0700) && errno != EEXIST) || lstat(chosen, &status))
		die_errno("cannot make the directory of domains, %s", chosen);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
		die("%s is not a directory that only you can use; name one with %s", chosen,
		    DOMAINS_DIRECTORY_VARIABLE);
	path = allocated(realpath(chosen, NULL));
	if (strlen(path) > MAX_DIRECTORY || strpbrk(path, "\t\n"))
		die("%s must have at most %d bytes, and no tab or newline; name another with %s",
		    path, MAX_DIRECTORY, DOMAINS_DIRECTORY_VARIABLE);
	free(chosen);
	return path;
}

static char *services;
static char *mounts[MEMSC_MAX_MOUNTS];

static void add_service(const char *name, const char *directory)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	char *path = format("%s/%s", domains_directory(), name);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (strchr(name, '/') || connect(fd, &address, sizeof(address)))
		die("there is no domain '%s'; see 'memsc domain list'", name);
	close(fd);
	services = format("%s%s\t%s\n", services ?: "", path, directory);
	free(path);
}

static bool contains(const char *outer, const char *inner)
{
	const char *rest = memsc_after(inner, outer);

	return rest && (!*rest || *rest == '/');
}

void domains_add_mount(const char *value)
{
	const char *colon = strchr(value, ':');
	char *directory;
	struct stat status;
	int count = 0;

	if (!colon || !colon[1])
		die("--mount needs NAME:DIRECTORY, not '%s'", value);
	directory = realpath(colon + 1, NULL);
	if (!directory || stat(directory, &status))
		die_errno("--mount: %s", colon + 1);
	if (!S_ISDIR(status.st_mode))
		die("--mount: %s is not a directory", directory);
	if (!directory[1] || contains("/proc", directory) || strchr(directory, '\n'))
		die("--mount: the directory cannot be /, lie in /proc or have a newline");
	for (; count < MEMSC_MAX_MOUNTS && mounts[count]; count++)
		if (contains(mounts[count], directory) || contains(directory, mounts[count]))
			die("--mount: %s overlaps %s", directory, mounts[count]);
	if (count == MEMSC_MAX_MOUNTS)
		die("--mount: a program may have at most %d mounts", MEMSC_MAX_MOUNTS);
	mounts[count] = directory;
	add_service(format("%.*s", (int)(colon - value), value), directory);
}

void domains_add_network(const char *name)
{
	static bool added;

	if (added)
		die("--net: a program has only one network");
	added = true;
	add_service(name, "");
}

/* The client takes the router's place. */
bool domains_export(void)
{
	if (!services)
		return false;
	if (getenv(MEMSC_DOMAINS_VARIABLE))
		die("this process uses domains already; give all of them to the first 'memsc run'");
	export_variable(MEMSC_DOMAINS_VARIABLE, services);
	export_variable(MEMSC_CLIENT_VARIABLE, layout_path(LAYOUT_DOMAIN_CLIENT));
	export_variable("MEMSC_DISABLE", "1");
	return true;
}

/* The kernel would find it in the hidden directory. */
static void check_outside_mounts(const char *program)
{
	char *path = realpath(program, NULL);

	for (int i = 0; path && i < MEMSC_MAX_MOUNTS && mounts[i]; i++)
		if (contains(mounts[i], path))
			die("%s is in a domain's mount, where nothing can be executed", program);
	free(path);
}

void domains_check_program(const struct program *program)
{
	const char *obstacle = memsc_binary_domain_obstacle(program->kind, program->loads_client);

	check_outside_mounts(program->path);
	check_outside_mounts(program->binary);
	if (obstacle)
		die("%s cannot use a domain: it %s", program->binary, obstacle);
}
