// SPDX-License-Identifier: MIT
#include "binary.h"

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli.h"
#include "../libmemsc/preload/notes.h"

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

#define NOTE_MEMSC_ROUTER 1
#define NOTE_GO_BUILD_ID 4

/* No header or table of a real program is larger. */
#define LARGEST_PART (4 << 20)

/* An ELF file, read without libelf, since loading that would double the start of `memsc run`. */
struct elf_file {
	int fd;
	Elf64_Ehdr header;
	Elf64_Phdr *segments; /* null unless the file is a 64-bit ELF file that has them */
};

/* A part of the file, with a zero after it, for the caller to free. Null if it is not all there. */
static void *read_part(const struct elf_file *image, size_t offset, size_t size)
{
	void *part;

	if (!size || size > LARGEST_PART)
		return NULL;
	part = allocated(calloc(1, size + 1));
	if (pread(image->fd, part, size, (off_t)offset) == (ssize_t)size)
		return part;
	free(part);
	return NULL;
}

static bool is_elf(const struct elf_file *image)
{
	return !memcmp(image->header.e_ident, ELFMAG, SELFMAG);
}

static bool image_open(struct elf_file *image, const char *path)
{
	const Elf64_Ehdr *header = &image->header;

	/* A loader's path comes from the program, and might name a FIFO or a terminal. */
	*image =
		(struct elf_file){ .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) };
	if (image->fd < 0)
		return false;
	if (pread(image->fd, &image->header, sizeof(*header), 0) == sizeof(*header) &&
	    is_elf(image) && header->e_ident[EI_CLASS] == ELFCLASS64 &&
	    header->e_phentsize == sizeof(Elf64_Phdr))
		image->segments =
			read_part(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
	return true;
}

static void image_close(struct elf_file *image)
{
	free(image->segments);
	close(image->fd);
}

static bool has_note(const struct elf_file *image, const char *owner, unsigned int type)
{
	bool found = false;

	for (size_t i = 0; image->segments && i < image->header.e_phnum && !found; i++) {
		Elf64_Phdr segment = image->segments[i];
		unsigned char *notes;

		if (segment.p_type != PT_NOTE)
			continue;
		notes = read_part(image, segment.p_offset, segment.p_filesz);
		segment.p_vaddr = 0;
		found = notes && note_find(notes, &segment, owner, type, 0);
		free(notes);
	}
	return found;
}

static bool has_section(const struct elf_file *image, const char *wanted)
{
	const Elf64_Ehdr *header = &image->header;
	Elf64_Shdr *sections =
		read_part(image, header->e_shoff, header->e_shnum * sizeof(*sections));
	bool found = false;

	if (sections && header->e_shstrndx < header->e_shnum) {
		const Elf64_Shdr *table = &sections[header->e_shstrndx];
		char *names = read_part(image, table->sh_offset, table->sh_size);

		for (size_t i = 0; names && i < header->e_shnum && !found; i++)
			found = sections[i].sh_name < table->sh_size &&
				!strcmp(names + sections[i].sh_name, wanted);
		free(names);
	}
	free(sections);
	return found;
}

/* The caller frees it. */
static char *loader_of(const struct elf_file *image)
{
	for (size_t i = 0; i < image->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &image->segments[i];

		if (segment->p_type == PT_INTERP)
			return read_part(image, segment->p_offset, segment->p_filesz);
	}
	return NULL;
}

bool binary_is_dynamic(const char *path)
{
	struct elf_file image;
	char *loader;
	bool found;

	if (!image_open(&image, path))
		return false;
	loader = image.segments ? loader_of(&image) : NULL;
	found = loader;
	free(loader);
	image_close(&image);
	return found;
}

static bool has_router(const char *path)
{
	struct elf_file image;
	bool found;

	if (!image_open(&image, path))
		return false;
	found = has_note(&image, "memsc", NOTE_MEMSC_ROUTER);
	image_close(&image);
	return found;
}

static enum binary_kind classify_by_loader(const char *loader)
{
	const char *name = basename(loader);

	if (!strcmp(name, GLIBC_LOADER))
		return BINARY_GLIBC;
	if (has_router(loader))
		return BINARY_PATCHED_MUSL;
	return !strcmp(name, MUSL_LOADER) ? BINARY_STOCK_MUSL : BINARY_OTHER_LOADER;
}

static enum binary_kind classify_image(const struct elf_file *image)
{
	const unsigned char *identity = image->header.e_ident;
	enum binary_kind kind;
	char *loader;

	if (!is_elf(image))
		return BINARY_NOT_ELF;
	if (identity[EI_CLASS] == ELFCLASS32)
		return BINARY_32_BIT;
	if (identity[EI_DATA] == ELFDATA2MSB)
		return BINARY_FOREIGN;
	if (!image->segments)
		return BINARY_DAMAGED;
	if (image->header.e_machine != MACHINE)
		return BINARY_FOREIGN;
	/* Reproducible builds leave out the note, and some packers the sections. */
	if (has_note(image, "Go", NOTE_GO_BUILD_ID) || has_section(image, ".go.buildinfo"))
		return BINARY_GO;
	loader = loader_of(image);
	if (!loader)
		return has_note(image, "memsc", NOTE_MEMSC_ROUTER) ? BINARY_PATCHED_MUSL :
								     BINARY_STATIC;
	kind = classify_by_loader(loader);
	free(loader);
	return kind;
}

/* Whether the kernel would set AT_SECURE, which makes both C libraries ignore the environment. */
static bool gains_privilege(const char *path)
{
	const mode_t setgid = S_ISGID | S_IXGRP;
	struct statvfs mount;
	struct stat file;

	if (stat(path, &file) || (!statvfs(path, &mount) && (mount.f_flag & ST_NOSUID)))
		return false;
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return true;
	if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
		return false;
	return ((file.st_mode & S_ISUID) && file.st_uid != getuid()) ||
	       ((file.st_mode & setgid) == setgid && file.st_gid != getgid());
}

enum binary_kind binary_classify(const char *path)
{
	enum binary_kind kind = BINARY_UNREADABLE;
	struct elf_file image;

	if (image_open(&image, path)) {
		kind = classify_image(&image);
		image_close(&image);
	}
	/* Run as a command, the loader obeys LD_PRELOAD as ever. */
	if (kind == BINARY_STATIC && !strcmp(basename(path), GLIBC_LOADER))
		kind = BINARY_GLIBC;
	return kind != BINARY_NOT_ELF && gains_privilege(path) ? BINARY_PRIVILEGED : kind;
}

bool binary_has_loader(const char *path)
{
	struct elf_file image;
	char *loader = NULL;
	bool found;

	if (image_open(&image, path)) {
		loader = image.segments ? loader_of(&image) : NULL;
		image_close(&image);
	}
	found = !loader || !access(loader, X_OK);
	free(loader);
	return found;
}

const char *binary_obstacle(enum binary_kind kind)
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
		return "is not readable, so its C library is unknown";
	case BINARY_DAMAGED:
		return "is not a valid executable";
	case BINARY_NOT_ELF:
		return "is neither an ELF executable nor a script";
	}
	return NULL;
}
