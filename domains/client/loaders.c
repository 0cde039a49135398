// SPDX-License-Identifier: MIT
#include "loaders.h"

#include <link.h>

#include "names.h"
#include "paths.h"
#include "postpone.h"

#pragma weak _r_debug
#pragma weak dl_iterate_phdr

/* As in glibc. */
#define MAX_NAMESPACES 16
#define JUMP_SIZE 5
#define FUNCTION_ALIGNMENT 16

enum opcode {
	OPCODE_BREAKPOINT = 0xcc,
	OPCODE_JUMP = 0xe9,
	OPCODE_RETURN = 0xc3,
};

/* struct r_debug_extended, from glibc 2.35 on. */
struct loader_namespace {
	struct r_debug debug;
	const struct loader_namespace *next;
};

/* A name without a slash is the vDSO's or the program's. */
static void check(const char *path)
{
	postpone_begin();
	if (*end_of_name(path) && path_is_diverted(path))
		give_up(path, "it is in a domain's mount, where nothing can be executed");
	postpone_end();
}

static int check_after_program(struct dl_phdr_info *object, size_t size __attribute__((unused)),
			       void *count)
{
	if ((*(int *)count)++)
		check(object->dlpi_name);
	return 0;
}

void loaders_check_musl(void)
{
	dl_iterate_phdr(check_after_program, &(int){ 0 });
}

/* Runs under the loader's lock. New libraries are at the ends of its lists. */
static void check_new_libraries(void)
{
	static unsigned int known[MAX_NAMESPACES];
	const struct loader_namespace *space = (const struct loader_namespace *)&_r_debug;

	for (int i = 0; space && i < MAX_NAMESPACES; i++) {
		unsigned int count = 0;

		for (const struct link_map *map = space->debug.r_map; map; map = map->l_next)
			if (count++ >= known[i])
				check(map->l_name);
		known[i] = count;
		space = space->debug.r_version > 1 ? space->next : NULL;
	}
}

/* Whether @code is a long no-op, of the kind that an assembler puts between functions. */
static bool is_padding(const unsigned char *code)
{
	while (*code == 0x66 || *code == 0x2e)
		code++;
	return code[0] == 0x0f && code[1] == 0x1f;
}

/*
 * The loader calls an empty function for debuggers before and after each change of its lists, and a
 * jump fits into that one's padding. LD_AUDIT would be the official way, but it leaves too little
 * thread-local storage for libraries such as jemalloc.
 */
const char *loaders_watch_glibc(void)
{
	static const unsigned char end_of_endbr64[] = { 0x0f, 0x1e, 0xfa };
	unsigned char *code = (unsigned char *)_r_debug.r_brk;
	unsigned long page = _r_debug.r_brk & -DOMAIN_PAGE;
	long distance;

	check_new_libraries();
	if (!memcmp(code + 1, end_of_endbr64, sizeof(end_of_endbr64)))
		code += 1 + sizeof(end_of_endbr64);
	/* The debugger would miss new libraries, and at its next stop undo the jump. */
	if (*code == OPCODE_BREAKPOINT)
		return NULL;
	distance = (long)check_new_libraries - (long)(code + JUMP_SIZE);
	if (_r_debug.r_brk % FUNCTION_ALIGNMENT || distance != (int)distance ||
	    *code != OPCODE_RETURN || !is_padding(code + 1))
		return "its dynamic loader's code is not as expected";
	if (memsc_trap(__NR_mprotect, page, DOMAIN_PAGE, PROT_READ | PROT_WRITE | PROT_EXEC))
		return "its dynamic loader's code cannot be made writable";
	*code = OPCODE_JUMP;
	copy_bytes(code + 1, &distance, JUMP_SIZE - 1);
	memsc_trap(__NR_mprotect, page, DOMAIN_PAGE, PROT_READ | PROT_EXEC);
	return NULL;
}
