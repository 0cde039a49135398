/* SPDX-License-Identifier: MIT */
/* Starts the client. There is no falling back to traps: it serves, or ends the program. */
#ifndef MEMSC_DOMAIN_START_H
#define MEMSC_DOMAIN_START_H

/* For a C library that is about to offer its calls. */
void start_process(char **envp);

#endif
