/* SPDX-License-Identifier: MIT */
/*
 * A program built for stock musl is started as an argument of the patched
 * loader, so the kernel takes the loader for the program. This corrects what
 * the program learns through /proc/self/exe.
 */
#ifndef MEMSC_EXE_H
#define MEMSC_EXE_H

#include "arch.h"

/* The program's real path, or null if the kernel has it right. */
extern memsc_hidden const char *memsc_exe;

memsc_hidden const char *memsc_exe_for_exec(const char *path);
memsc_hidden long memsc_exe_redo(long nr, const long args[6], long result);

/* This comes after the call, whose success shows that its path is readable. */
static inline long memsc_exe_correct(long nr, const long args[6], long result)
{
	if (!memsc_exe || result < 0)
		return result;
	switch (nr) {
#ifdef __NR_open
	case __NR_readlink:
	case __NR_open:
	case __NR_stat:
#else
	case __NR_newfstatat:
#endif
	case __NR_readlinkat:
	case __NR_openat:
		return memsc_exe_redo(nr, args, result);
	default:
		return result;
	}
}

#endif
