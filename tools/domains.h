/* SPDX-License-Identifier: MIT */
/* Finds the user's service domains, for `memsc domain` and for `memsc run`. */
#ifndef MEMSC_TOOLS_DOMAINS_H
#define MEMSC_TOOLS_DOMAINS_H

#include "program.h"

#define DOMAINS_DIRECTORY_VARIABLE "MEMSC_DOMAIN_DIR"

/* The absolute path of the directory with their sockets. Makes it, and dies unless it is private. */
char *domains_directory(void);

/* Check the value of --mount or --net, and add it to the services of the program to be run. */
void domains_add_mount(const char *value);
void domains_add_network(const char *name);

/* Exports those services. False if there are none. */
bool domains_export(void);

/* Dies if the client would not see all of the program's calls. */
void domains_check_program(const struct program *program);

#endif
