// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <memsc_prog.h>

#include "walk.h"

#define STEPS_IN_A_PASS 128

MEMSC_LICENSE("Dual MIT/GPL");

/* The start of what getdents64() gives for each name. */
struct record {
	uint64_t inode, next;
	uint16_t size;
	uint8_t type;
	char name[3];
};

memsc_function bool is_dots(const struct record *record)
{
	return record->name[0] == '.' &&
	       (!record->name[1] || (record->name[1] == '.' && !record->name[2]));
}

/* Appends the name to the directory's path. Returns the length of both. */
static long name_path(struct walk *area, long start, long name, long room)
{
	memsc_copy(memsc_address(area, path[start]), name, room < 256 ? room : 256);
	/* Up to 7 bytes of padding follow the name's zero. */
	memsc_for(i, room > 8 ? room - 8 : 0, room)
		if (!*memsc_at(area, path, start + i))
			return start + i;
	return start;
}

memsc_function long descend(struct walk *area, long parent, long name, long length)
{
	long fd =
		area->depth == WALK_DEPTH || length + 1 >= WALK_PATH ?
			-ENAMETOOLONG :
			memsc_call(SYS_openat, parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return fd;
	*memsc_at(area, path, length) = '/';
	*memsc_at(area, levels, area->depth++) = (struct walk_level){ fd, length + 1, 0, 0 };
	return 0;
}

/* Looks at the directory's next name. Returns 0 or -errno. */
memsc_function long visit(struct walk *area, struct walk_level *level, long least)
{
	long depth = area->depth - 1, length, error = 0;
	const struct record *record = memsc_view(area, listings[depth], struct record, level->at);
	long name = memsc_address(area, listings[depth][level->at]) +
		    (long)offsetof(struct record, name);

	level->at += record->size;
	if (is_dots(record))
		return 0;
	area->status.st_mode = DTTOIF(record->type);
	if (record->type == DT_REG || record->type == DT_UNKNOWN)
		error = memsc_call(SYS_newfstatat, level->fd, name, memsc_address(area, status),
				   AT_SYMLINK_NOFOLLOW);
	if (!error && !S_ISDIR(area->status.st_mode) &&
	    !(S_ISREG(area->status.st_mode) && area->status.st_size >= least))
		return 0;
	length = name_path(area, level->path_size, name,
			   record->size - (long)offsetof(struct record, name));
	if (error || S_ISDIR(area->status.st_mode))
		return error ?: descend(area, level->fd, name, length);
	memsc_copy(memsc_address(area, found[area->used]), memsc_address(area, path), length + 1);
	area->used += length + 1;
	return 0;
}

/* Reads more of the directory, or leaves it. Returns 0 or -errno. */
memsc_function long refill(struct walk *area, struct walk_level *level)
{
	level->at = 0;
	level->end = memsc_call(SYS_getdents64, level->fd,
				memsc_address(area, listings[area->depth - 1]),
				sizeof(area->listings[0]));
	if (level->end > 0)
		return 0;
	memsc_call(SYS_close, level->fd);
	*memsc_at(area, path, level->path_size) = 0;
	area->depth--;
	return level->end;
}

MEMSC_PROGRAM(walk, struct walk, (long least), .version = 1)
{
	memsc_for(step, 0, STEPS_IN_A_PASS) {
		struct walk_level *level;

		if (!area->depth)
			return WALK_DONE;
		if (area->used + sizeof(area->path) > sizeof(area->found))
			return WALK_FULL;
		level = memsc_at(area, levels, area->depth - 1);
		area->error =
			level->at < level->end ? visit(area, level, least) : refill(area, level);
		if (area->error)
			return WALK_TROUBLE;
	}
	return memsc_restart();
}
