/* SPDX-License-Identifier: MIT */
/* The parts of `memsc prog`. They die with a message on any failure. */
#ifndef MEMSC_TOOLS_PROG_H
#define MEMSC_TOOLS_PROG_H

#include <stdbool.h>
#include <sys/types.h>

struct bpf_object;
struct bpf_program;

/* build.c: replaces this process by clang. @options ends with a null pointer. */
void build_program(const char *source, const char *object, char **options)
	__attribute__((noreturn));

/* rules.c: these die if the module would refuse the program, before and after it is linked. */
void check_object(const char *file, struct bpf_object *object, struct bpf_program *program);
void check_instructions(const char *file, struct bpf_program *program);

/* verdict.c: explains the verifier's refusal, and dies. */
void explain_refusal(const char *file, char *log, int error) __attribute__((noreturn));

/* load.c: returns the program's descriptor. */
int load_program(const char *file, bool verbose);

/* pins.c. A pin is a name in MEMSC_PINS, or a path. */
char *pin_path(const char *pin);
void pin_program(int program, const char *path, gid_t group, bool replace);
void unpin_program(const char *path);
void list_pins(void);

#endif
