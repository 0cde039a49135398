// SPDX-License-Identifier: MIT
#include "programs.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paths.h"

#define MAX_INTERPRETERS 5
#define HEAD_SIZE (PROGRAM_SCRATCH / 2)

static bool is_privileged(int fd)
{
	struct stat status = { 0 };

	memsc_trap(__NR_fstat, fd, &status);
	return ((status.st_mode & S_ISUID) && status.st_uid != memsc_trap(__NR_getuid)) ||
	       ((status.st_mode & S_ISGID) && status.st_gid != memsc_trap(__NR_getgid)) ||
	       (memsc_trap(__NR_getuid) &&
		memsc_trap(__NR_fgetxattr, fd, "security.capability", 0, 0) > 0);
}

static bool has_go_note(int fd, const Elf64_Phdr *segment)
{
	struct {
		Elf64_Nhdr header;
		char name[4];
	} note = { 0 };

	for (size_t at = 0; at < min(segment->p_filesz, HEAD_SIZE);) {
		memsc_trap(__NR_pread64, fd, &note, sizeof(note), segment->p_offset + at);
		if (!memcmp(note.name, "Go\0", sizeof(note.name)))
			return true;
		at += sizeof(note.header) + (note.header.n_namesz + 3UL) / 4 * 4 +
		      (note.header.n_descsz + 3UL) / 4 * 4;
	}
	return false;
}

/* A dynamic loader has no interpreter either, and obeys LD_PRELOAD. */
static bool is_loader(const char *path)
{
	const char *name = path;

	for (; *path; path++)
		if (*path == '/')
			name = path + 1;
	return memsc_after(name, "ld-") || !strcmp(name, "libc.so");
}

static const char *elf_obstacle(int fd, const char *path, const Elf64_Ehdr *header)
{
	bool dynamic = false;

	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
		return "it is not a program for x86-64, so it cannot use a domain";
	if (is_privileged(fd))
		return "it is setuid or the like, so it cannot use a domain";
	for (int i = 0; i < header->e_phnum; i++) {
		Elf64_Phdr segment = { 0 };

		memsc_trap(__NR_pread64, fd, &segment, sizeof(segment),
			   header->e_phoff + i * sizeof(segment));
		dynamic |= segment.p_type == PT_INTERP;
		if (segment.p_type == PT_NOTE && has_go_note(fd, &segment))
			return "it is written in Go, so it cannot use a domain";
	}
	return dynamic || is_loader(path) ? NULL :
					    "it is statically linked, so it cannot use a domain";
}

static const char *interpreter_of(char *head, long size)
{
	char *start = head + 2, *end;

	while (start < head + size && (*start == ' ' || *start == '\t'))
		start++;
	for (end = start; end < head + size && !memsc_is_space(*end);)
		end++;
	*end = '\0';
	return start;
}

const char *program_obstacle(int at, const char *path, char scratch[PROGRAM_SCRATCH])
{
	for (int depth = 0; depth < MAX_INTERPRETERS; depth++, at = AT_FDCWD) {
		char *head = scratch + depth % 2 * HEAD_SIZE;
		const char *obstacle = NULL;
		long fd, size;

		if (*path && memsc_trap(__NR_faccessat, at, path, X_OK))
			return NULL;
		fd = *path ? memsc_trap(__NR_openat, at, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) :
			     memsc_trap(__NR_fcntl, at, F_DUPFD_CLOEXEC, 0);
		if (fd < 0)
			return fd == -EACCES ? "it is unreadable, so it cannot use a domain" : NULL;
		size = memsc_trap(__NR_pread64, fd, head, HEAD_SIZE - 1, 0);
		if (size >= (long)sizeof(Elf64_Ehdr) && !memcmp(head, ELFMAG, SELFMAG))
			obstacle = elf_obstacle(fd, path, (const Elf64_Ehdr *)head);
		memsc_trap(__NR_close, fd);
		if (size < 2 || head[0] != '#' || head[1] != '!')
			return obstacle;
		path = interpreter_of(head, size);
		if (path_is_diverted(path))
			return "its interpreter is in a domain's mount, where nothing can be executed";
	}
	return NULL;
}
