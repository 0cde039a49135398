// SPDX-License-Identifier: MIT
#include "paths.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "files.h"
#include "session.h"

/* The path that is read, and the one that is made from it. */
#define PLACE_SCRATCH (2 * PATH_MAX)
#define MAX_CROSSINGS 40
#define FD_LINKS "/proc/self/fd/"

enum {
	FOUND,
	CROSSED
};

static const char *skip_slashes(const char *path)
{
	while (*path == '/')
		path++;
	return path;
}

static const char *end_of_name(const char *name)
{
	while (*name && *name != '/')
		name++;
	return name;
}

/* How a name changes the depth. */
static int step_of(const char *name, const char *end)
{
	if (name[0] != '.' || end - name > 2)
		return 1;
	return end - name == 1 ? 0 : name[1] == '.' ? -1 : 1;
}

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

/* The half of the scratch memory that the path is not in. */
static char *spare_buffer(struct place *place)
{
	place->scratch = place->scratch ?: scratch_get(PLACE_SCRATCH);
	if (!place->scratch)
		return NULL;
	return place->path == place->scratch ? place->scratch + PATH_MAX : place->scratch;
}

static long rewrite(struct place *place, const char *start, size_t length, const char *rest)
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

static long leave_mount(struct place *place, int service, const char *rest)
{
	place->service = NO_SERVICE;
	place->epoch = ANY_EPOCH;
	return rewrite(place, services[service].directory, services[service].parent_length, rest) ?:
		       CROSSED;
}

static void put_fd_link(char link[32], int fd)
{
	struct memsc_text text = { link, link + 32 };

	memsc_put(&text, FD_LINKS);
	memsc_put_number(&text, (unsigned int)fd, 0);
	memsc_put_char(&text, '\0');
}

long path_of_directory(struct call *call, int remote, char *path)
{
	char link[32], *buffer = call_reserve(call, PATH_MAX);
	long length;

	put_fd_link(link, remote);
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
	return service_below(call->service, path) ? 0 : -ENOENT;
}

/* For a relative path that starts in a mount. */
static long follow_from_mount(struct place *place)
{
	int depth = 0;
	struct call call;
	const char *rest;
	char *directory;
	long error;

	if (!find_exit(place->path, &depth))
		return FOUND;
	directory = spare_buffer(place);
	error = directory ? call_begin(&call, place->service, place->epoch, false) : -ENOMEM;
	if (error)
		return error;
	error = path_of_directory(&call, place->at, directory);
	call_end(&call);
	/* The domain knows best where a removed directory leads. */
	if (error)
		return FOUND;
	depth = 0;
	find_exit(service_below(place->service, directory), &depth);
	rest = find_exit(place->path, &depth);
	return rest ? leave_mount(place, place->service, rest) : FOUND;
}

/* Whether the start of the path, up to @end, names the mount's directory. */
static bool reaches(struct place *place, const char *name, const char *end, int service)
{
	const struct service *mount = &services[service];
	size_t length = end - name;
	struct stat found, wanted;
	char *prefix;

	if (length != mount->length - mount->parent_length ||
	    memcmp(name, mount->directory + mount->parent_length, length) != 0)
		return false;
	if (service_below(service, place->path) == end)
		return true;
	prefix = end - place->path < PATH_MAX ? spare_buffer(place) : NULL;
	if (!prefix)
		return false;
	copy_bytes(prefix, place->path, end - place->path);
	prefix[end - place->path] = '\0';
	/* NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): the kernel fills them. */
	return !memsc_trap(__NR_newfstatat, place->at, prefix, &found, AT_SYMLINK_NOFOLLOW) &&
	       !memsc_trap(__NR_stat, mount->directory, &wanted) && found.st_ino == wanted.st_ino &&
	       found.st_dev == wanted.st_dev;
	/* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult) */
}

static long enter_mount(struct place *place, int service, const char *rest)
{
	int depth = 0;
	const char *outside = find_exit(rest, &depth);

	if (outside)
		return leave_mount(place, service, outside);
	place->service = service;
	if (service_below(service, place->path) == rest) {
		place->at = AT_FDCWD;
		return FOUND;
	}
	return rewrite(place, services[service].directory, services[service].length, rest);
}

/* Only a name that a mount's directory has too costs a system call. */
static long follow_from_host(struct place *place)
{
	for (const char *name = place->path, *end; *(name = skip_slashes(name)); name = end) {
		end = end_of_name(name);
		for (int service = 0; service < service_count; service++)
			if (reaches(place, name, end, service))
				return enter_mount(place, service, end);
	}
	return FOUND;
}

/* The descriptor in a path such as /dev/stdin or /proc/self/fd/3/name, or -1. */
static long linked_descriptor(const char *path, const char **rest)
{
	static const char streams[][12] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
	long fd;

	*rest = "";
	for (fd = 0; fd < (long)ARRAY_SIZE(streams); fd++)
		if (!strcmp(path, streams[fd]))
			return fd;
	*rest = memsc_after(path, FD_LINKS) ?: memsc_after(path, "/dev/fd/");
	fd = *rest ? memsc_scan_number(rest, MAX_FILES) : -1;
	return fd >= 0 && (!**rest || **rest == '/') ? fd : -1;
}

static void start_at(struct place *place, struct file file)
{
	place->service = file.service;
	place->epoch = file.epoch;
	place->at = file.remote;
}

static long follow_absolute(struct place *place)
{
	const char *rest;
	struct file file = file_of(linked_descriptor(place->path, &rest));
	char link[32];

	if (file.kind != FILE_REMOTE)
		return follow_from_host(place);
	start_at(place, file);
	put_fd_link(link, file.remote);
	return rewrite(place, link, strlen(link), rest);
}

long place_find(struct place *place, int at, const char *path)
{
	struct file file = file_of(at);
	long result = CROSSED;

	*place = (struct place){ NO_SERVICE, ANY_EPOCH, at, path, NULL };
	if (is_bad(path) || *path != '/') {
		if (file.kind == FILE_HIDDEN)
			return -EBADF;
		if (file.kind == FILE_REMOTE)
			start_at(place, file);
		else if (at == AT_FDCWD)
			place->service = read_once(this_process()->state.cwd_service);
		if (is_bad(path))
			return 0;
		result = place->service == NO_SERVICE ? follow_from_host(place) :
							follow_from_mount(place);
	}
	for (int crossings = 0; result == CROSSED; crossings++)
		result = crossings < MAX_CROSSINGS ? follow_absolute(place) : -ELOOP;
	return result;
}

void place_release(struct place *place)
{
	if (place->scratch)
		scratch_put(place->scratch, PLACE_SCRATCH);
}
