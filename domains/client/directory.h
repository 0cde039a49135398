/* SPDX-License-Identifier: MIT */
/* The working directory. While it is in a mount, the local one is the mount's own directory. */
#ifndef MEMSC_DOMAIN_DIRECTORY_H
#define MEMSC_DOMAIN_DIRECTORY_H

#include "basics.h"

/* chdir() and fchdir(). */
long directory_change(long nr, const long args[6]);

long directory_get(char *buffer, size_t size);

/* Notes the local working directory as that of mirrors yet to be made, if a mount has it. */
void directory_note_local(void);

/* The same after an exec, for @text that has the directory's level and its canonical path. */
void directory_resume(const char *text);

#endif
