// SPDX-License-Identifier: MIT
/* filter.c lists this file's system calls. */
#include "binary.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/binfmts.h>
#include <linux/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "divert.h"
#include "notes.h"
#include "text.h"

#ifdef __aarch64__
#define MACHINE EM_AARCH64
#define MACHINE_NAME "arm64"
#define GLIBC_LOADER "ld-linux-aarch64.so.1"
#define MUSL_LOADER "ld-musl-aarch64.so.1"
#else
#define MACHINE EM_X86_64
#define MACHINE_NAME "x86-64"
#define GLIBC_LOADER "ld-linux-x86-64.so.2"
#define MUSL_LOADER "ld-musl-x86_64.so.1"
#endif

#define NOTE_GO_BUILD_ID 4
#define GO_SECTION ".go.buildinfo"
#define EXECUTE 1

/* An ELF file, read without libelf, since loading that would double the start of `memsc run`. */
struct elf_file {
	long fd;
	Elf64_Ehdr header;
	Elf64_Phdr loader; /* empty if it names none */
	bool has_router, has_go_note, loads_client;
};

static bool read_exactly(long fd, void *to, size_t size, size_t offset)
{
	return memsc_trap(__NR_pread64, fd, to, size, offset) == (long)size;
}

/* Reads as much of a part of the file as fits into binary->part. Returns the size, or 0. */
static size_t read_part(struct memsc_binary *binary, long fd, size_t size, size_t offset)
{
	size = size < sizeof(binary->part) ? size : sizeof(binary->part);
	return read_exactly(fd, binary->part, size, offset) ? size : 0;
}

/* A loader's path comes from the program, and might name a FIFO or a terminal. */
static long open_file(int at, const char *path, int flags)
{
	return memsc_trap(__NR_openat, at, path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* A descriptor that is to be executed may have O_PATH, and then only procfs can open its file. */
static long reopen(int fd)
{
	char path[32];
	struct memsc_text text = { path, path + sizeof(path) };
	long copy;

	memsc_put(&text, "/proc/self/fd/");
	memsc_put_number(&text, (unsigned int)fd, 0);
	memsc_put_char(&text, '\0');
	copy = open_file(AT_FDCWD, path, O_RDONLY);
	return copy >= 0 ? copy : memsc_trap(__NR_fcntl, fd, F_DUPFD_CLOEXEC, 0);
}

/* False unless the file is a 64-bit ELF file whose table of segments is all there. */
static bool read_segments(struct memsc_binary *binary, struct elf_file *image)
{
	const Elf64_Ehdr *header = &image->header;

	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_phentsize != sizeof(Elf64_Phdr) ||
	    !header->e_phnum)
		return false;
	for (size_t i = 0; i < header->e_phnum; i++) {
		Elf64_Phdr segment = { 0 };

		if (!read_exactly(image->fd, &segment, sizeof(segment),
				  header->e_phoff + i * sizeof(segment)))
			return false;
		if (segment.p_type == PT_INTERP)
			image->loader = segment;
		if (segment.p_type != PT_NOTE)
			continue;
		segment.p_vaddr = 0;
		segment.p_filesz = read_part(binary, image->fd, segment.p_filesz, segment.p_offset);
		if (note_find(binary->part, &segment, "memsc", NOTE_MEMSC_ROUTER, 0))
			image->has_router = true;
		if (note_find(binary->part, &segment, "memsc", MEMSC_NOTE_LOADS_CLIENT, 0))
			image->loads_client = true;
		if (note_find(binary->part, &segment, "memsc", NOTE_MEMSC_COMMAND, 0))
			binary->is_command = true;
		if (note_find(binary->part, &segment, "Go", NOTE_GO_BUILD_ID, 0))
			image->has_go_note = true;
	}
	return true;
}

static bool has_go_section(struct memsc_binary *binary, const struct elf_file *image)
{
	const Elf64_Ehdr *header = &image->header;
	Elf64_Shdr names = { 0 };
	size_t size;

	if (header->e_shstrndx >= header->e_shnum ||
	    !read_exactly(image->fd, &names, sizeof(names),
			  header->e_shoff + header->e_shstrndx * sizeof(names)))
		return false;
	size = read_part(binary, image->fd, names.sh_size, names.sh_offset);
	for (size_t at = 0; at + sizeof(GO_SECTION) <= size; at++)
		if (!memcmp(binary->part + at, GO_SECTION, sizeof(GO_SECTION)))
			return true;
	return false;
}

static bool is_named(const char *path, const char *name)
{
	const char *last = path;

	for (; *path; path++)
		if (*path == '/')
			last = path + 1;
	return !strcmp(last, name);
}

static enum binary_kind classify_by_loader(struct memsc_binary *binary)
{
	struct elf_file loader = { 0 };

	if (is_named(binary->interpreter, GLIBC_LOADER))
		return BINARY_GLIBC;
	loader.fd = open_file(AT_FDCWD, binary->interpreter, O_RDONLY);
	if (loader.fd >= 0) {
		if (read_exactly(loader.fd, &loader.header, sizeof(loader.header), 0))
			read_segments(binary, &loader);
		memsc_trap(__NR_close, loader.fd);
	}
	if (loader.has_router)
		return BINARY_PATCHED_MUSL;
	return is_named(binary->interpreter, MUSL_LOADER) ? BINARY_STOCK_MUSL : BINARY_OTHER_LOADER;
}

/* Run as a command, a loader names no loader, and yet obeys LD_PRELOAD. */
static enum binary_kind classify_by_name(struct memsc_binary *binary, const struct elf_file *image,
					 const char *path)
{
	if (image->has_router) {
		binary->dynamic = is_named(path, "libc.so") || is_named(path, MUSL_LOADER);
		return BINARY_PATCHED_MUSL;
	}
	binary->dynamic = is_named(path, GLIBC_LOADER) || is_named(path, "ld.so");
	return binary->dynamic ? BINARY_GLIBC : BINARY_STATIC;
}

static enum binary_kind classify_image(struct memsc_binary *binary, struct elf_file *image,
				       const char *path)
{
	const Elf64_Phdr *loader = &image->loader;

	if (image->header.e_ident[EI_CLASS] == ELFCLASS32)
		return BINARY_32_BIT;
	if (image->header.e_ident[EI_DATA] == ELFDATA2MSB)
		return BINARY_FOREIGN;
	if (!read_segments(binary, image))
		return BINARY_DAMAGED;
	if (image->header.e_machine != MACHINE)
		return BINARY_FOREIGN;
	/* Reproducible builds leave out the note, and some packers the sections. */
	if (image->has_go_note || has_go_section(binary, image))
		return BINARY_GO;
	binary->loads_client = loader->p_filesz || image->loads_client;
	if (!loader->p_filesz)
		return classify_by_name(binary, image, path);
	if (loader->p_filesz >= sizeof(binary->text) ||
	    !read_exactly(image->fd, binary->text, loader->p_filesz, loader->p_offset))
		return BINARY_DAMAGED;
	binary->text[loader->p_filesz] = '\0';
	binary->interpreter = binary->text;
	binary->dynamic = true;
	return classify_by_loader(binary);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

/* Splits a "#!" line as the kernel does: an interpreter, then at most one argument. */
static enum binary_kind read_script(struct memsc_binary *binary, long fd)
{
	long size = memsc_trap(__NR_pread64, fd, binary->text, BINPRM_BUF_SIZE - 3, 2);
	char *at = binary->text, *end = at;

	while (end - at < size && *end != '\n')
		end++;
	while (end > at && is_blank(end[-1]))
		end--;
	*end = '\0';
	while (is_blank(*at))
		at++;
	if (!*at)
		return BINARY_NOT_ELF;
	binary->interpreter = at;
	while (*at && !is_blank(*at))
		at++;
	while (is_blank(*at))
		*at++ = '\0';
	binary->argument = *at ? at : NULL;
	return BINARY_SCRIPT;
}

static enum binary_kind classify(struct memsc_binary *binary, long fd, const char *path)
{
	struct elf_file image = { .fd = fd };
	const unsigned char *magic = image.header.e_ident;
	long size = memsc_trap(__NR_pread64, fd, &image.header, sizeof(image.header), 0);

	if (size < 0)
		return BINARY_UNREADABLE;
	if (magic[0] == '#' && magic[1] == '!')
		return read_script(binary, fd);
	return memcmp(magic, ELFMAG, SELFMAG) ? BINARY_NOT_ELF :
						classify_image(binary, &image, path);
}

/* Whether the kernel would set AT_SECURE, which makes both C libraries ignore the environment. */
static bool gains_privilege(long fd, const struct stat *file)
{
	const mode_t setgid = S_ISGID | S_IXGRP;
	long user = memsc_trap(__NR_getuid), new_user = memsc_trap(__NR_geteuid);
	long group = memsc_trap(__NR_getgid), new_group = memsc_trap(__NR_getegid);
	struct statfs mount = { 0 };

	memsc_trap(__NR_fstatfs, fd, &mount);
	if (!(mount.f_flags & ST_NOSUID)) {
		if (user && memsc_trap(__NR_fgetxattr, fd, "security.capability", 0, 0) > 0)
			return true;
		if (memsc_trap(__NR_prctl, PR_GET_NO_NEW_PRIVS) != 1) {
			new_user = file->st_mode & S_ISUID ? file->st_uid : new_user;
			new_group = (file->st_mode & setgid) == setgid ? file->st_gid : new_group;
		}
	}
	return new_user != user || new_group != group;
}

static enum binary_kind classify_file(struct memsc_binary *binary, long fd, const char *path)
{
	struct stat file = { 0 };
	enum binary_kind kind;

	if (memsc_trap(__NR_fstat, fd, &file) || !S_ISREG(file.st_mode))
		return BINARY_MISSING;
	kind = classify(binary, fd, path);
	return kind < BINARY_SCRIPT && gains_privilege(fd, &file) ? BINARY_PRIVILEGED : kind;
}

enum binary_kind memsc_binary_read(struct memsc_binary *binary, int at, const char *path)
{
	long fd = *path ? open_file(at, path, O_RDONLY) : reopen(at);

	/* The mode of a file that cannot be read may still say that it is setuid. */
	if (fd == -EACCES)
		fd = open_file(at, path, O_PATH);
	binary->dynamic = binary->loads_client = binary->is_command = false;
	binary->interpreter = binary->argument = NULL;
	binary->error = fd < 0 ? fd : 0;
	if (fd < 0)
		return binary->kind = fd == -EACCES ? BINARY_UNREADABLE : BINARY_MISSING;
	binary->kind = classify_file(binary, fd, path);
	memsc_trap(__NR_close, fd);
	return binary->kind;
}

enum binary_kind memsc_binary_follow(struct memsc_binary *binary, int at, const char *path,
				     bool (*stop)(const char *path))
{
	for (int scripts = 0;; scripts++, at = AT_FDCWD, path = binary->interpreter) {
		binary->interpreted = scripts;
		binary->error = *path ? memsc_trap(__NR_faccessat, at, path, EXECUTE) : 0;
		if (binary->error)
			return binary->kind = BINARY_MISSING;
		if (memsc_binary_read(binary, at, path) != BINARY_SCRIPT ||
		    scripts == MEMSC_MAX_SCRIPTS || (stop && stop(binary->interpreter)))
			return binary->kind;
	}
}

bool memsc_binary_next_path(const char **list, const char *name, char path[PATH_MAX])
{
	while (*list) {
		struct memsc_text text = { path, path + PATH_MAX };
		const char *at = *list;

		for (; *at && *at != ':'; at++)
			memsc_put_char(&text, *at);
		memsc_put(&text, at == *list ? "./" : "/");
		memsc_put(&text, name);
		*list = *at ? at + 1 : NULL;
		if (text.at < text.end) {
			*text.at = '\0';
			return true;
		}
	}
	return false;
}

const char *memsc_binary_obstacle(enum binary_kind kind)
{
	switch (kind) {
	case BINARY_GLIBC:
	case BINARY_STOCK_MUSL:
	case BINARY_PATCHED_MUSL:
		break;
	case BINARY_STATIC:
		return "is statically linked (relink it with memsc-gcc)";
	case BINARY_GO:
		return "is a Go program, which bypasses the C library";
	case BINARY_PRIVILEGED:
		return "is setuid or setgid, or has file capabilities";
	case BINARY_32_BIT:
		return "is a 32-bit program";
	case BINARY_FOREIGN:
		return "is not an " MACHINE_NAME " program";
	case BINARY_OTHER_LOADER:
		return "uses neither glibc's loader nor musl's";
	case BINARY_UNREADABLE:
	case BINARY_MISSING:
		return "is not readable, so its C library is unknown";
	case BINARY_SCRIPT:
	case BINARY_DAMAGED:
		return "is not a valid executable";
	case BINARY_NOT_ELF:
		return "is neither an ELF executable nor a script";
	}
	return NULL;
}
