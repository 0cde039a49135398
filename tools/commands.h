/* SPDX-License-Identifier: MIT */
/* The subcommands. Each has a file of its own and a line in main.c. */
#ifndef MEMSC_TOOLS_COMMANDS_H
#define MEMSC_TOOLS_COMMANDS_H

/* @argv[0] is the subcommand's name. They return the exit status. */
int command_bench(int argc, char **argv);
int command_domain(int argc, char **argv);
int command_inspect(int argc, char **argv);
int command_prog(int argc, char **argv);
int command_run(int argc, char **argv);

#endif
