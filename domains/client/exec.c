// SPDX-License-Identifier: MIT
#include "exec.h"

#include <fcntl.h>

#include "divert.h"
#include "files.h"
#include "handover.h"
#include "marshal.h"
#include "paths.h"
#include "postpone.h"
#include "programs.h"

#define PRELOAD "LD_PRELOAD="
#define CLIENT MEMSC_CLIENT_VARIABLE "="
#define DISABLE "MEMSC_DISABLE="
/* Those, the services, the state, and the list's end. */
#define ADDED 6
#define MAX_PRELOAD (32 * 1024)

/* A program may overwrite its environment. */
static char client_variable[sizeof(CLIENT) + PATH_MAX];
static char *const client_path = client_variable + sizeof(CLIENT) - 1;

struct launch {
	struct memsc_binary binary;
	char problem[128];
	char state[HANDOVER_SIZE];
	char preload[MAX_PRELOAD];
	const char *environment[];
};

bool exec_read(char *const *envp)
{
	const char *path = find_variable(envp, CLIENT);

	if (!path || strlen(path) >= PATH_MAX)
		return false;
	copy_bytes(client_variable, CLIENT, sizeof(CLIENT));
	copy_bytes(client_path, path, strlen(path));
	return true;
}

static bool lists_client(const char *list)
{
	for (const char *at = list; *at; at++) {
		const char *rest = memsc_after(at, client_path);

		if (rest && (at == list || at[-1] == ':' || at[-1] == ' ') &&
		    (!*rest || *rest == ':' || *rest == ' '))
			return true;
	}
	return false;
}

static long make_environment(struct launch *launch, const char *const *given)
{
	struct memsc_text text = { launch->preload, launch->preload + MAX_PRELOAD };
	const char **variable = launch->environment, *others = "";

	for (; given && *given; given++) {
		if (memsc_after(*given, PRELOAD))
			others = memsc_after(*given, PRELOAD);
		else if (!memsc_after(*given, DISABLE) && !memsc_after(*given, CLIENT) &&
			 !memsc_after(*given, HANDOVER_VARIABLE "=") &&
			 !memsc_after(*given, MEMSC_DOMAINS_VARIABLE "="))
			*variable++ = *given;
	}
	memsc_put(&text, PRELOAD);
	memsc_put(&text, others);
	if (!lists_client(others)) {
		memsc_put(&text, *others ? ":" : "");
		memsc_put(&text, client_path);
	}
	memsc_put_char(&text, '\0');
	*variable++ = launch->preload;
	*variable++ = DISABLE "1";
	*variable++ = client_variable;
	*variable++ = services_variable;
	*variable++ = launch->state;
	*variable = NULL;
	return text.at < text.end ? 0 : -E2BIG;
}

/* A program that the client cannot enter would take the mounts for local directories. */
static long check_program(struct launch *launch, const struct path_place *place, int at,
			  const char *path)
{
	struct memsc_text text = { launch->problem, launch->problem + sizeof(launch->problem) };
	const char *obstacle;
	int error;

	if (is_bad(place->path))
		return -EFAULT;
	/* As on a file system that is mounted with noexec. */
	if (place->service != NO_SERVICE)
		return (*path ? marshal(__NR_faccessat, (const long[6]){ at, (long)path }) : 0) ?:
			       -EACCES;
	obstacle = program_obstacle(place->at, place->path, &launch->binary);
	error = launch->binary.error;
	/* The kernel might run the program all the same. */
	if (!obstacle)
		return error == -EMFILE || error == -ENFILE || error == -ENOMEM ? error : 0;
	memsc_put(&text, "cannot use a domain: it ");
	memsc_put(&text, obstacle);
	memsc_put_char(&text, '\0');
	complain(place->path, launch->problem);
	return -EACCES;
}

/* Neither a thread nor a handler may change the table between its copy and the trap. */
static long hand_over(struct launch *launch, long nr, const long args[6])
{
	long result = -E2BIG;

	postpone_begin();
	files_lock();
	if (handover_write(launch->state)) {
		handover_keep_connections(true);
		result = postpone_trap(nr, args);
		handover_keep_connections(false);
	}
	files_unlock();
	postpone_end();
	return result;
}

long exec_program(long nr, const long args[6])
{
	int shift = nr == __NR_execveat, at = shift ? args[0] : AT_FDCWD;
	const char *path = (const char *)args[shift];
	const char *const *given = (const char *const *)args[2 + shift];
	size_t size = sizeof(struct launch) + ADDED * sizeof(*given);
	struct launch *launch;
	struct path_place place;
	long result;

	for (int i = 0; given && given[i]; i++)
		size += sizeof(*given);
	postpone_begin();
	launch = scratch_get(size);
	result = place_find(&place, at, path, walk_last_name(nr, args, 0));
	if (!result)
		result = launch ? check_program(launch, &place, at, path) ?:
				  make_environment(launch, given) :
				  -ENOMEM;
	postpone_end();
	if (!result) {
		long own[6] = { place.at, args[1], args[2], args[3], args[4] };

		own[shift] = (long)place.path;
		own[2 + shift] = (long)launch->environment;
		do
			result = hand_over(launch, nr, own);
		while (result == REPEAT);
	}
	place_release(&place);
	scratch_put(launch, size);
	return result;
}
