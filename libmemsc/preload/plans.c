// SPDX-License-Identifier: MIT
#include "plans.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "lookup.h"
#include "path.h"
#include "text.h"

#define MAX_PLAN_SIZE (sizeof(struct plan) + PLAN_MAX_PATCHES * sizeof(struct plan_patch))

extern memsc_hidden const struct plan builtin_plan;

static bool is_for(const struct plan *plan, const uint8_t *build_id)
{
	return plan->magic == PLAN_MAGIC && !memcmp(plan->build_id, build_id, PLAN_ID_SIZE);
}

static size_t trimmed_length(const char *text)
{
	size_t length = strlen(text);

	while (length && memsc_is_space(text[length - 1]))
		length--;
	return length;
}

/* A plan is code, so it never comes from wherever the program happens to be. */
static bool locate(struct path *path, const uint8_t *build_id, const char *directory)
{
	char name[PLAN_NAME_SIZE];
	bool fits;

	plan_name(name, build_id);
	path->length = 0;
	if (directory)
		fits = path_add_part(path, directory, trimmed_length(directory)) &&
		       path_add(path, "/");
	else
		fits = path_add_directory_of(path, lookup_self()->l_name) &&
		       path_add(path, "memsc/");
	return fits && path_add(path, name) && path->text[0] == '/';
}

static long read_file(const char *path, void *buffer)
{
	long fd = memsc_trap(__NR_openat, AT_FDCWD, path,
			     O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	return memsc_read_and_close(fd, buffer, MAX_PLAN_SIZE);
}

const struct plan *plans_get(const uint8_t *build_id, const char *directory)
{
	/* The path is not on the stack, which may be a signal handler's. */
	union scratch {
		struct path path;
		struct plan plan;
	} * scratch;
	long size = 0;

	if (is_for(&builtin_plan, build_id))
		return &builtin_plan;
	scratch = (void *)memsc_trap(__NR_mmap, 0, MAX_PLAN_SIZE, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memsc_failed((long)scratch))
		return NULL;
	if (locate(&scratch->path, build_id, directory))
		size = read_file(scratch->path.text, scratch);
	if (size == (long)plan_size(&scratch->plan) && is_for(&scratch->plan, build_id) &&
	    scratch->plan.checksum == plan_checksum(&scratch->plan))
		return &scratch->plan;
	plans_put(&scratch->plan);
	return NULL;
}

void plans_put(const struct plan *plan)
{
	if (plan != &builtin_plan)
		memsc_trap(__NR_munmap, plan, MAX_PLAN_SIZE);
}
