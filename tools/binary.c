// SPDX-License-Identifier: MIT
#include "binary.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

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

struct image {
	int fd;
	Elf *elf;
	size_t segments;
};

static bool image_open(struct image *image, const char *path)
{
	/* A loader's path comes from the program, and might name a FIFO or a terminal. */
	image->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (image->fd < 0)
		return false;
	elf_version(EV_CURRENT);
	image->elf = elf_begin(image->fd, ELF_C_READ, NULL);
	if (!image->elf || elf_getphdrnum(image->elf, &image->segments))
		image->segments = 0;
	return true;
}

static void image_close(struct image *image)
{
	elf_end(image->elf);
	close(image->fd);
}

/* The contents of segment @index, if it has that type and lies within the file. */
static Elf_Data *segment_data(const struct image *image, size_t index, unsigned int type)
{
	Elf_Type contents = ELF_T_BYTE;
	GElf_Phdr header;

	if (!gelf_getphdr(image->elf, (int)index, &header) || header.p_type != type)
		return NULL;
	if (type == PT_NOTE)
		contents = header.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR;
	return elf_getdata_rawchunk(image->elf, (int64_t)header.p_offset, header.p_filesz,
				    contents);
}

static bool has_note(const struct image *image, const char *owner, unsigned int type)
{
	size_t size = strlen(owner) + 1;

	for (size_t i = 0; i < image->segments; i++) {
		Elf_Data *data = segment_data(image, i, PT_NOTE);
		size_t at = 0, name, contents;
		GElf_Nhdr note;

		/* Go counts the padding as part of its name. */
		while (data && (at = gelf_getnote(data, at, &note, &name, &contents)))
			if (note.n_type == type && note.n_namesz >= size &&
			    !memcmp((char *)data->d_buf + name, owner, size))
				return true;
	}
	return false;
}

static bool has_section(const struct image *image, const char *wanted)
{
	Elf_Scn *section = NULL;
	size_t names;

	if (elf_getshdrstrndx(image->elf, &names))
		return false;
	while ((section = elf_nextscn(image->elf, section))) {
		GElf_Shdr header;
		const char *name;

		if (!gelf_getshdr(section, &header))
			continue;
		name = elf_strptr(image->elf, names, header.sh_name);
		if (name && !strcmp(name, wanted))
			return true;
	}
	return false;
}

static const char *loader_of(const struct image *image)
{
	for (size_t i = 0; i < image->segments; i++) {
		Elf_Data *data = segment_data(image, i, PT_INTERP);

		if (data && data->d_size && memchr(data->d_buf, 0, data->d_size))
			return data->d_buf;
	}
	return NULL;
}

static bool has_router(const char *path)
{
	struct image image;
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

static enum binary_kind classify_image(const struct image *image)
{
	char magic[SELFMAG];
	const char *loader;
	GElf_Ehdr header;

	if (pread(image->fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return BINARY_NOT_ELF;
	if (!image->segments || !gelf_getehdr(image->elf, &header))
		return BINARY_DAMAGED;
	if (gelf_getclass(image->elf) == ELFCLASS32)
		return BINARY_32_BIT;
	if (header.e_machine != MACHINE)
		return BINARY_FOREIGN;
	/* Reproducible builds leave out the note, and some packers the sections. */
	if (has_note(image, "Go", NOTE_GO_BUILD_ID) || has_section(image, ".go.buildinfo"))
		return BINARY_GO;
	loader = loader_of(image);
	if (loader)
		return classify_by_loader(loader);
	return has_note(image, "memsc", NOTE_MEMSC_ROUTER) ? BINARY_PATCHED_MUSL : BINARY_STATIC;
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
	struct image image;

	if (image_open(&image, path)) {
		kind = classify_image(&image);
		image_close(&image);
	}
	/* Run as a command, the loader obeys LD_PRELOAD as ever. */
	if (kind == BINARY_STATIC && !strcmp(basename(path), GLIBC_LOADER))
		kind = BINARY_GLIBC;
	return kind != BINARY_NOT_ELF && gains_privilege(path) ? BINARY_PRIVILEGED : kind;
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
