/* SPDX-License-Identifier: MIT */
/* Executes a program with the client and its state, whatever environment it is given. */
#ifndef MEMSC_DOMAIN_EXEC_H
#define MEMSC_DOMAIN_EXEC_H

#include "basics.h"

/* Takes the client's own path. False if the variable is missing or too long. */
bool exec_read(char *const *envp);

/* execve() and execveat(). Handlers must not be postponed, or the new program would have them blocked. */
long exec_program(long nr, const long args[6]);

#endif
