// SPDX-License-Identifier: MIT
#include "launch.h"

#include <linux/fcntl.h>
#include <linux/mman.h>

#include "binary.h"
#include "config.h"
#include "count.h"
#include "require.h"
#include "usermem.h"

#define LIBRARY "libmemsc-preload"
#define READ_ACCESS 4

/* Mapped for the moment, since a child of posix_spawn() has a very small stack. */
struct scratch {
	struct memsc_binary binary;
	char path[PATH_MAX];
};

struct launch_obstacle {
	enum binary_kind kind;
	bool interpreted, lacks_library;
};

static bool was_preloaded;

static bool is_separator(char c)
{
	return !c || c == ':' || c == ' ';
}

/* Where the path of memsc's library starts in the LD_PRELOAD of @envp, or null. */
static const char *find_library(char **envp)
{
	for (; envp && *envp; envp++) {
		const char *start = memsc_after(*envp, "LD_PRELOAD=");

		for (const char *at = start; at && *at; at++) {
			if (memsc_after(at, LIBRARY))
				return start;
			if (is_separator(*at))
				start = at + 1;
		}
	}
	return 0;
}

void memsc_launch_watch(char **envp)
{
	was_preloaded = find_library(envp);
}

bool memsc_is_required(char **envp)
{
	const char *texts[MEMSC_SETTINGS];

	memsc_config_find(envp, texts);
	return memsc_setting_parse(MEMSC_SET_REQUIRE, texts[MEMSC_SET_REQUIRE], 0) > 0;
}

/* A loader only warns of a library that it cannot read. One with no directory is its to find. */
static bool is_out_of_reach(const char *library, char path[PATH_MAX])
{
	struct memsc_text text = { path, path + PATH_MAX - 1 };

	while (!is_separator(*library))
		memsc_put_char(&text, *library++);
	*text.at = '\0';
	return *path == '/' && memsc_access(path, READ_ACCESS);
}

static bool has_slash(const char *path)
{
	while (*path && *path != '/')
		path++;
	return *path;
}

static struct launch_obstacle examine(struct scratch *scratch, int at, const char *path,
				      const char *search, const char *library)
{
	struct memsc_binary *binary = &scratch->binary;
	enum binary_kind kind = BINARY_MISSING;

	if (!search || has_slash(path))
		kind = memsc_binary_follow(binary, at, path, 0);
	else
		while (kind == BINARY_MISSING &&
		       memsc_binary_next_path(&search, path, scratch->path))
			kind = memsc_binary_follow(binary, at, scratch->path, 0);
	return (struct launch_obstacle){
		.kind = binary->is_command ? BINARY_PATCHED_MUSL : kind,
		.interpreted = binary->interpreted,
		.lacks_library = (kind == BINARY_GLIBC || kind == BINARY_STOCK_MUSL) && library &&
				 is_out_of_reach(library, scratch->path),
	};
}

/* Where a filter or a lack of memory keeps the file from being read, it passes for a good one. */
static struct launch_obstacle examine_if_allowed(int at, const char *path, const char *search,
						 const char *library)
{
	struct launch_obstacle finding = { .kind = BINARY_GLIBC };
	unsigned long mask;
	long memory;

	if (!memsc_gate_enter_masked(&mask))
		return finding;
	memory = memsc_trap(__NR_mmap, 0, sizeof(struct scratch), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!memsc_failed(memory)) {
		if (memsc_filters_verdict(MEMSC_FOR_BINARIES) == MEMSC_ALLOWED)
			finding = examine((struct scratch *)memory, at, path, search, library);
		memsc_trap(__NR_munmap, memory, sizeof(struct scratch));
	}
	memsc_gate_leave_masked(mask);
	return finding;
}

static void refuse(const char *path, struct launch_obstacle finding)
{
	char problem[MEMSC_MESSAGE_SIZE - 32];
	struct memsc_text text = { problem, problem + sizeof(problem) - 1 };

	memsc_put(&text, "cannot serve ");
	memsc_put_trimmed(&text, *path ? path : "a descriptor's program", MEMSC_MESSAGE_SIZE / 2);
	memsc_put(&text, finding.interpreted ? ": its interpreter " : ": it ");
	memsc_put(&text, memsc_binary_obstacle(finding.kind));
	*text.at = '\0';
	memsc_config_fail(MEMSC_SET_REQUIRE, "1", problem);
}

/* memsc_readable() asks about 32 bytes, which may be more than a string or a list has. */
static bool starts_readable(const void *address)
{
	return memsc_readable((const void *)((unsigned long)address & ~31UL));
}

void memsc_launch_check(int at, const char *path, const char *search, char **envp)
{
	struct launch_obstacle finding;
	const char *library;

	if (!memsc_require_watching || !starts_readable(path) || (envp && !starts_readable(envp)))
		return;
	library = find_library(envp);
	finding = examine_if_allowed(at, path, search, library);
	if (finding.kind == BINARY_MISSING)
		return;
	if (was_preloaded && !library) {
		memsc_require_unmet(MEMSC_UNMET_PRELOAD);
	} else if (finding.lacks_library) {
		memsc_count_unmet(MEMSC_UNMET_LIBRARY);
		if (memsc_is_required(envp))
			memsc_config_fail(MEMSC_SET_REQUIRE, "1",
					  memsc_unmet_text(MEMSC_UNMET_LIBRARY));
	} else if (finding.kind < BINARY_SCRIPT && memsc_binary_obstacle(finding.kind)) {
		memsc_count_unmet(MEMSC_UNMET_METHOD);
		if (memsc_is_required(envp))
			refuse(path, finding);
	}
}

void memsc_launch_check_call(long nr, const long *args)
{
	if (nr == __NR_execve)
		memsc_launch_check(AT_FDCWD, (const char *)args[0], 0, (char **)args[2]);
	else if (nr == __NR_execveat)
		memsc_launch_check((int)args[0], (const char *)args[1], 0, (char **)args[3]);
}
