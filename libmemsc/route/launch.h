/* SPDX-License-Identifier: MIT */
/*
 * Notices that the process is about to start a program which memsc will not serve. That ends the
 * process under MEMSC_REQUIRE, and otherwise leaves a mark among its counts.
 */
#ifndef MEMSC_LAUNCH_H
#define MEMSC_LAUNCH_H

#include "arch.h"

/* @envp is the process's first environment. */
memsc_hidden void memsc_launch_watch(char **envp);

/*
 * The program is @path, as execveat() finds it from @at or, unless @search is null, as execvp() does
 * with that value of PATH. @envp may be null.
 */
memsc_hidden void memsc_launch_check(int at, const char *path, const char *search, char **envp);

/* The same for a system call that is about to be made, if that is an exec. */
memsc_hidden void memsc_launch_check_call(long nr, const long *args);

/* Whether MEMSC_REQUIRE is on in @envp. */
memsc_hidden bool memsc_is_required(char **envp);

#endif
