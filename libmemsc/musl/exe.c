// SPDX-License-Identifier: MIT
#include "exe.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "gate.h"
#include "libc.h"
#include "syscall.h"

/* Each is the call that musl itself would make. */
#ifdef __NR_open
#define trap_on_path(name, ...) memsc_trap(__NR_##name, __VA_ARGS__)
#else
#define trap_on_path(name, ...) memsc_trap(AT_##name, AT_FDCWD, __VA_ARGS__)
#define AT_access __NR_faccessat
#define AT_open __NR_openat
#define AT_readlink __NR_readlinkat
#endif

const char *memsc_exe;

void __memsc_loaded(const char *path, int fd)
{
	static char real_path[PATH_MAX];
	char link[sizeof("/proc/self/fd/") + 3 * sizeof(int)];
	const char *slash = strrchr(path, '/');

	memsc_trap(__NR_prctl, PR_SET_NAME, slash ? slash + 1 : path);
	for (size_t *entry = libc.auxv; entry[0]; entry += 2)
		if (entry[0] == AT_EXECFN)
			entry[1] = (size_t)path;
	__procfdname(link, fd);
	if (trap_on_path(readlink, link, real_path, PATH_MAX - 1) > 0)
		memsc_exe = real_path;
}

static bool names_exe(const char *path)
{
	return path && !strcmp(path, "/proc/self/exe");
}

const char *memsc_exe_for_exec(const char *path)
{
	bool readable = true;

	/* Behind a filter, the pointer has to be trusted. */
	if (memsc_gate_enter()) {
		readable = !trap_on_path(access, path, F_OK);
		memsc_gate_leave();
	}
	return readable && names_exe(path) ? memsc_exe : path;
}

/* Callers often clear the buffer first, and count on that for a terminator. */
static long read_link(char *buffer, size_t size, size_t written)
{
	size_t length = strnlen(memsc_exe, size);

	memset(buffer, 0, written);
	memcpy(buffer, memsc_exe, length);
	return (long)length;
}

static long reopen(long fd, long flags)
{
	if (flags & O_NOFOLLOW)
		return fd;
	memsc_trap(__NR_close, fd);
	return trap_on_path(open, memsc_exe, flags, 0);
}

long memsc_exe_redo(long nr, const long args[6], long result)
{
	if (nr == __NR_readlinkat || nr == __NR_openat || nr == __NR_newfstatat)
		args++;
	if (!names_exe((const char *)args[0]))
		return result;
#ifdef __NR_open
	if (nr == __NR_stat)
		return memsc_trap(__NR_stat, memsc_exe, args[1]);
	if (nr == __NR_open)
		return reopen(result, args[1]);
#else
	if (nr == __NR_newfstatat)
		return args[2] & AT_SYMLINK_NOFOLLOW ? result :
						       memsc_trap(nr, AT_FDCWD, memsc_exe, args[1]);
#endif
	if (nr == __NR_openat)
		return reopen(result, args[1]);
	return read_link((char *)args[1], (int)args[2], result);
}
