/* SPDX-License-Identifier: MIT */
/* The subcommands that look at memsc and at programs. */
#ifndef MEMSC_TOOLS_INSPECT_H
#define MEMSC_TOOLS_INSPECT_H

/* The exit status of a subcommand that has worked, and has found a problem. */
#define EXIT_NEGATIVE 1

/* A process that uses this share of a core is short of time, and by default defers its sends. */
#define BOTTLENECK_LOAD 0.85

/* @argv[0] is the subcommand's name. They return the exit status. */
int command_compare(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_stat(int argc, char **argv);

#endif
