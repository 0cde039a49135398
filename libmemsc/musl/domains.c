// SPDX-License-Identifier: MIT
/*
 * Loads the client of a service domain into a static program, as LD_PRELOAD does into a dynamic one.
 * The client needs no symbol and relocates itself, so this only maps it and finds room for its TLS.
 */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "divert.h"
#include "host.h"
#include "libc.h"
#include "notes.h"
#include "settings.h"
#include "text.h"

#ifdef __x86_64__

#define MAX_SEGMENTS 16

/* How `memsc run` and the client recognise a static program that will load it. */
NOTE_DEFINE(MEMSC_NOTE_LOADS_CLIENT, 0);

/* Only the dynamic loader has it. */
extern weak void __dls3(size_t *stack, size_t *auxv);

/* Without the client, the program would take the mounts for local directories. */
static long checked(long result)
{
	static const char message[] =
		"memsc: cannot load the domains' client that " MEMSC_CLIENT_VARIABLE " names\n";

	if (!memsc_failed(result))
		return result;
	memsc_trap(__NR_write, 2, message, sizeof(message) - 1);
	for (;;)
		memsc_trap(__NR_exit_group, EXIT_TROUBLE);
}

static long map_zeros(size_t size)
{
	return checked(memsc_trap(__NR_mmap, 0, size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void read_exactly(long fd, void *to, size_t size, size_t offset)
{
	checked(memsc_trap(__NR_pread64, fd, to, size, offset) == (long)size ? 0 : -1);
}

static void load_segment(long fd, char *base, const Elf64_Phdr *segment)
{
	size_t slack = segment->p_vaddr % PAGE_SIZE;

	if (segment->p_flags & PF_W)
		read_exactly(fd, base + segment->p_vaddr, segment->p_filesz, segment->p_offset);
	else
		checked(memsc_trap(__NR_mmap, base + segment->p_vaddr - slack,
				   segment->p_filesz + slack,
				   PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0),
				   MAP_PRIVATE | MAP_FIXED, fd, segment->p_offset - slack));
}

/* Gives each thread @size more bytes of zeros, and returns how far below its pointer they start. */
static size_t add_thread_storage(size_t size)
{
	size_t used = libc.tls_head ? libc.tls_head->offset : 0, align = libc.tls_align;
	size_t offset = (used + size + align - 1) & -align;
	uintptr_t canary = host_self()->canary;
	struct pthread *thread;

	libc.tls_size += (offset - used + align - 1) & -align;
	thread = __copy_tls((unsigned char *)map_zeros(libc.tls_size));
	thread->canary = canary;
	checked(__init_tp(thread));
	return offset;
}

static __attribute__((cold, noinline)) void load_client(const char *path, char **envp)
{
	long fd = checked(memsc_trap(__NR_open, path, O_RDONLY | O_CLOEXEC));
	Elf64_Phdr segments[MAX_SEGMENTS] = { 0 };
	size_t span = 0, storage = 0;
	Elf64_Ehdr header = { 0 };
	char *base;

	read_exactly(fd, &header, sizeof(header), 0);
	checked(header.e_type == ET_DYN && header.e_entry && header.e_phnum <= MAX_SEGMENTS ? 0 :
											      -1);
	read_exactly(fd, segments, header.e_phnum * sizeof(*segments), header.e_phoff);
	for (int i = 0; i < header.e_phnum; i++) {
		if (segments[i].p_type == PT_LOAD)
			span = segments[i].p_vaddr + segments[i].p_memsz;
		if (segments[i].p_type == PT_TLS)
			storage = segments[i].p_memsz;
	}
	base = (char *)map_zeros(span);
	for (int i = 0; i < header.e_phnum; i++)
		if (segments[i].p_type == PT_LOAD)
			load_segment(fd, base, &segments[i]);
	memsc_trap(__NR_close, fd);
	__memsc_diverter =
		((memsc_client_entry *)(base + header.e_entry))(envp, add_thread_storage(storage));
}

void __memsc_join_domains(char **envp)
{
	for (char **variable = envp; !__dls3 && *variable; variable++) {
		const char *path = memsc_after(*variable, MEMSC_CLIENT_VARIABLE "=");

		if (path)
			return load_client(path, envp);
	}
}

#else

void __memsc_join_domains(char **envp)
{
}

#endif
