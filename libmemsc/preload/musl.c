// SPDX-License-Identifier: MIT
#include "musl.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "config.h"
#include "gate.h"
#include "launch.h"
#include "notes.h"
#include "path.h"

#define LOADER_FROM_LIBRARY "../musl/lib/libc.so"
/* The loader, --argv0 NAME, --execfn PATH and -- */
#define LOADER_WORDS 6

/* An old glibc lacks it, which must not keep the library from loading. */
#pragma weak dlsym

extern memsc_hidden const char own_base[] __asm__("__ehdr_start");

struct restart {
	struct path loader, program;
	const char *argv[];
};

static bool is_patched(const struct dl_phdr_info *object)
{
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (note_find((const unsigned char *)object->dlpi_addr, &object->dlpi_phdr[i],
			      "memsc", NOTE_MEMSC_ROUTER, 0))
			return true;
	return false;
}

/* Ends the search with 1 at a stock musl that the kernel has started, or -1 at a patched one. */
static int find_loader(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *base)
{
	if (object->dlpi_addr != (Elf64_Addr)base)
		return 0;
	return is_patched(object) ? -1 : 1;
}

/* Ends the search at this library: with 1, or -1 if the patched loader's path is too long. */
static int find_patched(struct dl_phdr_info *object, size_t size __attribute__((unused)),
			void *path)
{
	if (object->dlpi_addr != (Elf64_Addr)own_base)
		return 0;
	return path_add_directory_of(path, object->dlpi_name) &&
			       path_add(path, LOADER_FROM_LIBRARY) ?
		       1 :
		       -1;
}

/* musl gives constructors no arguments, but they lie just below the first environment. */
static char **find_arguments(char **envp, long *count)
{
	uintptr_t at = (uintptr_t)envp;

	if (at < (uintptr_t)__builtin_frame_address(0) || at > getauxval(AT_RANDOM) || envp[-1])
		return NULL;
	for (*count = 0; (long)envp[-2 - *count] != *count;)
		++*count;
	return envp - 1 - *count;
}

/* AT_EXECFN would name the script where the program is its interpreter. */
static bool find_program(struct path *path)
{
	long length = memsc_trap(__NR_readlinkat, AT_FDCWD, "/proc/self/exe", path->text,
				 sizeof(path->text));

	return length > 0 && length < PATH_MAX && !memsc_access(path->text, R_OK);
}

static void run(struct restart *restart, char **argv, char **envp)
{
	const char **word = restart->argv;

	if (dl_iterate_phdr(find_patched, &restart->loader) != 1 ||
	    !find_program(&restart->program))
		return;
	*word++ = restart->loader.text;
	*word++ = "--argv0";
	*word++ = *argv;
	*word++ = "--execfn";
	*word++ = (const char *)getauxval(AT_EXECFN);
	*word++ = "--";
	*word++ = restart->program.text;
	while (*++argv)
		*word++ = *argv;
	memsc_trap(__NR_execve, restart->loader.text, restart->argv, envp);
}

static void try_to_restart(char **envp)
{
	long argc, memory;
	char **argv = find_arguments(envp, &argc);
	size_t size;

	if (!argv || !argc || memsc_gate_verdict(MEMSC_FOR_LOADER) != MEMSC_ALLOWED)
		return;
	size = sizeof(struct restart) + (LOADER_WORDS + argc + 1) * sizeof(*argv);
	memory = memsc_trap(__NR_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	if (memsc_failed(memory))
		return;
	run((struct restart *)memory, argv, envp);
	memsc_trap(__NR_munmap, memory, size);
}

void musl_switch_loader(void)
{
	/* It is zero if the loader was run by name, which is then the user's choice. */
	void *loader = (void *)getauxval(AT_BASE);
	char ***environment;

	if (!loader || getauxval(AT_SECURE) || dl_iterate_phdr(find_loader, loader) != 1)
		return;
	/* Only musl has this symbol. */
	if (!dlsym(RTLD_DEFAULT, "_dl_debug_addr"))
		return;
	environment = dlsym(RTLD_DEFAULT, "__environ");
	if (!environment)
		return;
	try_to_restart(*environment);
	if (memsc_is_required(*environment))
		memsc_config_fail(
			MEMSC_SET_REQUIRE, "1",
			"this musl program cannot move to the patched musl: that is missing, "
			"/proc is, or a seccomp filter is in the way");
}
