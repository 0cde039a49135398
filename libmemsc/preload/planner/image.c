// SPDX-License-Identifier: MIT
#include "image.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "notes.h"
#include "../plan.h"

#define MAX_SEGMENTS 32
#define MAX_IMAGE_SIZE (64 << 20)

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);

	if (!memory)
		errx(1, "out of memory");
	return memory;
}

static void read_exactly(const struct image *image, int fd, void *buffer, size_t size, off_t offset)
{
	ssize_t got = pread(fd, buffer, size, offset);

	if (got < 0)
		err(1, "cannot read %s", image->path);
	if ((size_t)got != size)
		errx(1, "%s is too short to be a shared library", image->path);
}

/* The unwinder's search table lists every function, named or not. */
static void read_functions(struct image *image, const Elf64_Phdr *segment)
{
	/* Version 1; then the encodings of a pointer, the count and the table. */
	static const unsigned char usual[] = { 1, 0x1b, 0x03, 0x3b };
	const unsigned char *at = image->bytes + segment->p_vaddr;
	struct {
		unsigned char format[4];
		int32_t frames;
		uint32_t count;
	} header;
	int32_t row[2];

	if (segment->p_filesz < sizeof(header))
		return;
	memcpy(&header, at, sizeof(header));
	if (memcmp(header.format, usual, sizeof(usual)) != 0 ||
	    header.count > (segment->p_filesz - sizeof(header)) / sizeof(row))
		return;
	free(image->functions);
	image->functions = allocate(header.count, sizeof(*image->functions));
	image->function_count = header.count;
	for (size_t i = 0; i < header.count; i++) {
		memcpy(row, at + sizeof(header) + i * sizeof(row), sizeof(row));
		image->functions[i] = segment->p_vaddr + row[0];
	}
}

static void read_segment(struct image *image, int fd, const Elf64_Phdr *segment)
{
	if (segment->p_type != PT_LOAD)
		return;
	read_exactly(image, fd, image->bytes + segment->p_vaddr, segment->p_filesz,
		     segment->p_offset);
	if (!(segment->p_flags & PF_X))
		return;
	if (image->text_end)
		errx(1, "%s has more than one segment of code", image->path);
	image->text_start = segment->p_vaddr;
	image->text_end = segment->p_vaddr + segment->p_filesz;
}

static bool has_string(const struct image *image, const char *string)
{
	return memmem(image->bytes, image->size, string, strlen(string) + 1);
}

static void check_contents(const struct image *image)
{
	if (!image->text_end || !has_string(image, "gnu_get_libc_version") ||
	    !has_string(image, "__libc_start_main"))
		errx(1, "%s is not glibc's libc.so.6", image->path);
	/* Before glibc 2.34, libpthread had system calls of its own. */
	if (!has_string(image, "GLIBC_2.34"))
		errx(1, "%s is older than glibc 2.34", image->path);
	if (!image->build_id)
		errx(1, "%s has no build ID", image->path);
	if (!image->function_count)
		errx(1, "%s has no table for unwinding", image->path);
}

void image_load(struct image *image, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf64_Phdr segments[MAX_SEGMENTS], *end;
	Elf64_Ehdr header;

	*image = (struct image){ .path = path };
	if (fd < 0)
		err(1, "cannot open %s", path);
	read_exactly(image, fd, &header, sizeof(header), 0);
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN ||
	    header.e_machine != EM_X86_64 || header.e_phnum > MAX_SEGMENTS)
		errx(1, "%s is not an x86-64 shared library", path);
	read_exactly(image, fd, segments, header.e_phnum * sizeof(*segments), header.e_phoff);
	end = segments + header.e_phnum;

	for (const Elf64_Phdr *s = segments; s < end; s++) {
		if (s->p_vaddr > MAX_IMAGE_SIZE || s->p_filesz > MAX_IMAGE_SIZE)
			errx(1, "%s is too large to be a C library", path);
		if (s->p_vaddr + s->p_filesz > image->size)
			image->size = s->p_vaddr + s->p_filesz;
	}
	image->bytes = allocate(image->size, 1);
	for (const Elf64_Phdr *s = segments; s < end; s++)
		read_segment(image, fd, s);
	close(fd);

	for (const Elf64_Phdr *s = segments; s < end; s++) {
		if (s->p_type == PT_GNU_EH_FRAME)
			read_functions(image, s);
		if (!image->build_id)
			image->build_id =
				note_find(image->bytes, s, "GNU", NT_GNU_BUILD_ID, PLAN_ID_SIZE);
	}
	check_contents(image);
}
