// SPDX-License-Identifier: MIT
#include "directory.h"

#include <fcntl.h>

#include "files.h"
#include "mutex.h"
#include "paths.h"
#include "session.h"

/* The level of a path that is @trusted, as no domain gave it, is counted here. */
static void note(const char *path, bool trusted, unsigned int level)
{
	struct process *process = this_process();
	int service = service_of_path(path);

	if (trusted && service != NO_SERVICE)
		level = path_level(1, service_below(service, path));
	mutex_lock(&process->mutex);
	copy_bytes(process->state.cwd, path, min(strlen(path) + 1, PATH_MAX - 1UL));
	__atomic_store_n(&process->state.cwd_level, level, __ATOMIC_RELAXED);
	__atomic_store_n(&process->state.cwd_service, service, __ATOMIC_RELAXED);
	mutex_unlock(&process->mutex);
}

void directory_note_local(void)
{
	char *path = scratch_get(PATH_MAX);

	note(path && memsc_trap(__NR_getcwd, path, PATH_MAX) > 0 ? path : "", true, 0);
	scratch_put(path, PATH_MAX);
}

void directory_resume(const char *text)
{
	long level = memsc_scan_number(&text, UINT_MAX);

	note(text, false, level < 0 ? 0 : level);
}

static long change_remote(const struct path_place *place)
{
	const char *mount = services[place->service].directory;
	size_t size = place->path ? strlen(place->path) + 1 : 0;
	struct remote_call call;
	long result;
	char *path;

	if (size > PATH_MAX)
		return -ENAMETOOLONG;
	result = call_begin(&call, place->service, place->epoch, false);
	if (result)
		return result;
	result = size ? call_run(&call, __NR_chdir, call_put(&call, place->path, size)) :
			call_run(&call, __NR_fchdir, place->at);
	if (!result) {
		path = scratch_get(PATH_MAX);
		note(path && !path_of_directory(&call, AT_FDCWD, path) ? path : mount, false,
		     place->level);
		scratch_put(path, PATH_MAX);
		memsc_trap(__NR_chdir, mount);
	}
	call_end(&call);
	return call_status(&call, result);
}

static long change_local(const struct path_place *place)
{
	long result = place->path ? memsc_trap(__NR_chdir, place->path) :
				    memsc_trap(__NR_fchdir, place->at);

	if (!result)
		note("", true, 0);
	return result;
}

long directory_change(long nr, const long args[6])
{
	struct path_place place;
	long result;

	if (nr == __NR_chdir ? is_bad((void *)args[0]) : (int)args[0] < 0)
		return LOCAL;
	result = nr == __NR_chdir ?
			 place_find(&place, AT_FDCWD, (const char *)args[0], LAST_FOLLOWED) :
			 place_find(&place, args[0], NULL, LAST_FOLLOWED);
	/* A fork or exec must find the same directory in the kernel, the state and the mirror. */
	files_lock();
	if (!result)
		result = place.service == NO_SERVICE ? change_local(&place) : change_remote(&place);
	files_unlock();
	place_release(&place);
	return result;
}

long directory_get(char *buffer, size_t size)
{
	int service = read_once(this_process()->state.cwd_service);
	struct remote_call call;
	long result;
	char *path;

	if (service == NO_SERVICE)
		return LOCAL;
	path = scratch_get(PATH_MAX);
	result = path ? call_begin(&call, service, ANY_EPOCH, false) : -ENOMEM;
	if (!result) {
		result = path_of_directory(&call, AT_FDCWD, path) ?: (long)strlen(path) + 1;
		call_end(&call);
	}
	if (result > 0 && ((size_t)result > size || is_bad(buffer)))
		result = (size_t)result > size ? -ERANGE : -EFAULT;
	if (result > 0)
		copy_bytes(buffer, path, result);
	scratch_put(path, PATH_MAX);
	return result;
}
