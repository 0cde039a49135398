// SPDX-License-Identifier: MIT
#include "paths.h"

#include "files.h"
#include "names.h"
#include "session.h"

/* The path that is read, and the one that is made from it. */
#define PLACE_SCRATCH (2 * PATH_MAX)
#define MAX_CROSSINGS 40

enum {
	FOUND,
	CROSSED
};

/* What follows the ".." that takes @path above a directory @depth levels up, or null. */
static const char *find_exit(const char *path, int *depth)
{
	while (*(path = skip_slashes(path))) {
		const char *end = end_of_name(path);

		*depth += step_of(path, end);
		if (*depth < 0)
			return end;
		path = end;
	}
	return NULL;
}

unsigned int path_level(unsigned int level, const char *path)
{
	for (const char *end; level && *(path = skip_slashes(path)); path = end) {
		end = end_of_name(path);
		level = level + step_of(path, end) ?: 1;
	}
	return level;
}

/* Whether @path, which is empty or starts with a slash, has no name that is empty, "." or "..". */
static bool is_canonical(const char *path)
{
	for (const char *end; *path; path = end) {
		end = end_of_name(++path);
		if (end == path || step_of(path, end) != 1)
			return false;
	}
	return true;
}

/* The half of the scratch memory that the path is not in. */
static char *spare_buffer(struct path_place *place)
{
	place->scratch = place->scratch ?: scratch_get(PLACE_SCRATCH);
	if (!place->scratch)
		return NULL;
	return (size_t)place->path - (size_t)place->scratch < PATH_MAX ? place->scratch + PATH_MAX :
									 place->scratch;
}

static long rewrite(struct path_place *place, const char *start, size_t length, const char *rest)
{
	size_t rest_size = strlen(rest) + 1;
	char *buffer = spare_buffer(place);

	if (!buffer)
		return -ENOMEM;
	if (length + rest_size > PATH_MAX)
		return -ENAMETOOLONG;
	copy_bytes(buffer, start, length);
	copy_bytes(buffer + length, rest, rest_size);
	place->path = buffer;
	place->at = AT_FDCWD;
	return FOUND;
}

static long leave_mount(struct path_place *place, int service, const char *rest)
{
	place->service = NO_SERVICE;
	place->epoch = ANY_EPOCH;
	place->level = 0;
	return rewrite(place, services[service].directory, services[service].parent_length, rest) ?:
		       CROSSED;
}

static bool is_socket_name(const char *name)
{
	name = memsc_after(name, "socket:[");
	return name && memsc_scan_number(&name, UINT_MAX) >= 0 && !strcmp(name, "]");
}

long path_of_directory(struct remote_call *call, int remote, char *path)
{
	char link[32], *buffer = call_reserve(call, PATH_MAX);
	const char *below;
	long length;

	put_link(link, remote);
	if (remote == AT_FDCWD)
		length = call_run(call, __NR_getcwd, call_address(call, buffer), PATH_MAX);
	else
		length = call_run(call, __NR_readlink, call_put(call, link, sizeof(link)),
				  call_address(call, buffer), PATH_MAX);
	if (length < 0)
		return length;
	length = min(length, PATH_MAX - 1);
	copy_bytes(path, buffer, length);
	path[length] = '\0';
	if (call->service == network_service)
		return is_socket_name(path) ? 0 : service_failure(call->service);
	below = service_below(call->service, path);
	if (!below)
		return -ENOENT;
	return is_canonical(below) ? 0 : service_failure(call->service);
}

static long path_of_start(const struct path_place *place, int at, char *path)
{
	struct remote_call call;
	long error = path ? call_begin(&call, place->service, place->epoch, false) : -ENOMEM;

	if (error)
		return error;
	error = path_of_directory(&call, at, path);
	call_end(&call);
	return error;
}

long place_read_link(const struct path_place *place, char *buffer, int size)
{
	const char *number = memsc_after(place->path, FD_LINKS);
	char *path = scratch_get(PATH_MAX);
	long result = size <= 0 ? -EINVAL : is_bad(buffer) ? -EFAULT : 0;

	result = result ?:
			  path_of_start(place,
					number ? memsc_parse_number(number, INT_MAX) : AT_FDCWD,
					path);
	if (!result) {
		result = min(strlen(path), (size_t)size);
		copy_bytes(buffer, path, result);
	}
	scratch_put(path, PATH_MAX);
	return result;
}

/*
 * For a relative path that starts in a mount. It leaves only if both the start's level and the
 * domain say so. They differ after a symbolic link or a rename, or if the domain lies.
 */
static long follow_from_mount(struct path_place *place)
{
	int depth = 0, level = min(place->level, INT_MAX / 2U), claimed;
	const char *rest;
	char *directory;
	long error;

	place->level = path_level(level, place->path);
	if (!find_exit(place->path, &depth))
		return FOUND;
	directory = spare_buffer(place);
	error = path_of_start(place, place->at, directory);
	/* The domain knows best where a removed directory leads. */
	if (error)
		return error == -ENOENT || place->service == network_service ? FOUND : error;
	claimed = path_level(1, service_below(place->service, directory));
	depth = claimed - 1;
	rest = find_exit(place->path, &depth);
	if (!rest)
		return FOUND;
	depth = level - 1;
	if (level > claimed)
		rest = find_exit(place->path, &depth);
	return rest && level ? leave_mount(place, place->service, rest) : -EACCES;
}

static long enter_mount(struct path_place *place, int service, const char *rest)
{
	int depth = 0;
	const char *outside = find_exit(rest, &depth);

	if (outside)
		return leave_mount(place, service, outside);
	place->service = service;
	place->level = path_level(1, rest);
	if (service_below(service, place->path) == rest) {
		place->at = AT_FDCWD;
		return FOUND;
	}
	return rewrite(place, services[service].directory, services[service].length, rest);
}

/* What follows the whole name @name at the start of @path, or null. */
static const char *after_name(const char *path, const char *name)
{
	const char *rest = path ? memsc_after(skip_slashes(path), name) : NULL;

	return rest && (!*rest || *rest == '/') ? rest : NULL;
}

/* The same for a name that is a number, which it stores. */
static const char *after_number(const char *path, long *number)
{
	const char *rest = path ? skip_slashes(path) : "";

	*number = memsc_scan_number(&rest, INT_MAX);
	return *number >= 0 && (!*rest || *rest == '/') ? rest : NULL;
}

/* What follows the directory that /proc has for this process or one of its threads, or null. */
static const char *after_own_proc(const char *path)
{
	const char *proc = after_name(path, "proc"), *rest;
	long id;

	rest = after_number(proc, &id);
	if (id != this_process()->pid)
		rest = after_name(proc, "self") ?: after_name(proc, "thread-self");
	return after_number(after_name(rest, "task"), &id) ?: rest;
}

/* The descriptor in a path such as /dev/stdin or /proc/self/fd/3/name, AT_FDCWD, or -1. */
static long linked_descriptor(const char *path, const char **rest)
{
	static const char streams[][8] = { "stdin", "stdout", "stderr" };
	const char *dev = after_name(path, "dev"), *own = after_own_proc(path);
	long fd;

	for (fd = 0; fd < (long)ARRAY_SIZE(streams); fd++)
		if ((*rest = after_name(dev, streams[fd])))
			return fd;
	if ((*rest = after_name(own, "cwd")))
		return AT_FDCWD;
	*rest = after_number(after_name(dev ?: own, "fd"), &fd);
	return *rest ? fd : -1;
}

/* Returns whether @at is a domain's. */
static bool start_at(struct path_place *place, int at)
{
	struct remote_file file = file_of(at);

	if (file.kind == FILE_REMOTE) {
		place->service = file.service;
		place->epoch = file.epoch;
		place->at = file.remote;
		place->level = file.level;
	} else if (at == AT_FDCWD) {
		place->service = read_once(this_process()->state.cwd_service);
		place->level = read_once(this_process()->state.cwd_level);
		place->at = at;
	}
	return place->service != NO_SERVICE;
}

/*
 * For a link in /proc that may stand for a remote file or directory. True if it is this process's
 * own, and then *@result says whether the search goes on from there.
 */
static bool follow_own_link(struct path_place *place, const struct local_walk *walk, long *result)
{
	struct path_place start = { .service = NO_SERVICE };
	const char *rest;
	long fd = linked_descriptor(walk->link, &rest);

	*result = FOUND;
	if (fd != -1 && start_at(&start, fd))
		*result = rewrite(place, walk->link, strlen(walk->link), walk->rest) ?: CROSSED;
	return fd != -1;
}

static long follow_from_host(struct path_place *place)
{
	int service = service_of_path(place->path);
	struct local_walk *walk;
	long result;

	if (service != NO_SERVICE)
		return enter_mount(place, service, place->path + services[service].length);
	if (!services_have_mount())
		return FOUND;
	walk = scratch_get(sizeof(*walk));
	result = walk ? walk_path(walk, place->at, place->path, place->last) : -ENOMEM;
	if (!result && walk->service != NO_SERVICE)
		result = enter_mount(place, walk->service, walk->rest);
	else if (!result && *walk->link && !follow_own_link(place, walk, &result) && walk->follows)
		result = -EACCES;
	scratch_put(walk, sizeof(*walk));
	return result;
}

static long follow_absolute(struct path_place *place)
{
	const char *rest = after_name(after_own_proc(place->path), "root");
	char link[32];
	long result;

	if (rest && *rest)
		return rewrite(place, "", 0, rest) ?: CROSSED;
	if (!start_at(place, linked_descriptor(place->path, &rest)))
		return follow_from_host(place);
	put_link(link, place->at);
	place->path = rest;
	place->is_link = !*rest;
	result = follow_from_mount(place);
	return result == FOUND ? rewrite(place, link, strlen(link), rest) : result;
}

long place_find(struct path_place *place, int at, const char *path, enum last_name last)
{
	long result = CROSSED;

	*place = (struct path_place){ NO_SERVICE, ANY_EPOCH, at, .path = path, .last = last };
	if (is_bad(path) || *path != '/') {
		if (file_of(at).kind == FILE_HIDDEN)
			return -EBADF;
		start_at(place, at);
		if (is_bad(path))
			return 0;
		result = place->service == NO_SERVICE ? follow_from_host(place) :
							follow_from_mount(place);
	}
	for (int crossings = 0; result == CROSSED; crossings++)
		result = crossings < MAX_CROSSINGS ? follow_absolute(place) : -ELOOP;
	return result;
}

bool path_is_diverted(const char *path)
{
	struct path_place place;
	bool diverted = place_find(&place, AT_FDCWD, path, LAST_FOLLOWED) ||
			place.service != NO_SERVICE || (place.path != path && *path != '/');

	place_release(&place);
	return diverted;
}

void place_release(struct path_place *place)
{
	if (place->scratch)
		scratch_put(place->scratch, PLACE_SCRATCH);
}
