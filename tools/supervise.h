/* SPDX-License-Identifier: MIT */
/* Stays behind as a program's parent, while looking to the outside like the program itself. */
#ifndef MEMSC_TOOLS_SUPERVISE_H
#define MEMSC_TOOLS_SUPERVISE_H

#include <sys/types.h>

/* As fork(). The parent is left with all signals blocked; the child dies if it is killed. */
pid_t supervise_fork(void);

/*
 * Closes every descriptor but stderr, then passes signals on to @child until it ends.
 * Returns its wait status.
 */
int supervise_wait(pid_t child);

/* Ends this process as the wait status says that the child ended. */
void supervise_exit(int status) __attribute__((noreturn));

#endif
