// SPDX-License-Identifier: MIT
/* Copies a regular file. Each block is a chain: read it, then write as much as was read. */
#include <err.h>
#include <fcntl.h>
#include <memsc.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK (128 * 1024L)
#define LANES 8

static struct lane {
	off_t offset, end;
	long bytes_read;
	char buffer[BLOCK];
} lanes[LANES];

static int source, target;

static void post(struct lane *lane)
{
	long buffer = (long)lane->buffer, offset = lane->offset;
	const struct memsc_step steps[] = {
		{ SYS_pread64,
		  0,
		  { source, buffer, lane->end - offset, offset },
		  &lane->bytes_read },
		/* Argument 2, the count, is the result of step 0. */
		{ SYS_pwrite64, MEMSC_STEP_REF(2), { target, buffer, 0, offset }, NULL },
	};
	memsc_idx chain = memsc_set_user(memsc_add_chain(steps, 2, MEMSC_FOREVER), lane - lanes);

	if (chain < 0)
		errx(1, "cannot post a chain: %s", strerror((int)-chain));
}

static void post_next_block(struct lane *lane)
{
	static off_t next;

	lane->offset = next;
	lane->end = next += BLOCK;
	post(lane);
}

static void open_files(const char *from, const char *to)
{
	struct stat old, new;

	source = open(from, O_RDONLY);
	if (source < 0 || fstat(source, &old))
		err(1, "%s", from);
	if (!S_ISREG(old.st_mode))
		errx(1, "%s is not a regular file", from);
	target = open(to, O_WRONLY | O_CREAT, old.st_mode & 0777);
	if (target < 0 || fstat(target, &new))
		err(1, "%s", to);
	if (old.st_dev == new.st_dev && old.st_ino == new.st_ino)
		errx(1, "%s and %s are the same file", from, to);
	if (S_ISREG(new.st_mode) && ftruncate(target, 0))
		err(1, "%s", to);
}

int main(int argc, char **argv)
{
	struct memsc_completion done;

	if (argc != 3)
		errx(2, "usage: copy FROM TO");
	open_files(argv[1], argv[2]);
	for (int i = 0; i < LANES; i++)
		post_next_block(&lanes[i]);

	/* A lane ends when it reads past the end of the file, and the loop when all have. */
	while (memsc_reap(&done, 1, MEMSC_FOREVER) > 0) {
		struct lane *lane = &lanes[done.user];

		if (done.result < 0)
			errx(1, "%s: %s", argv[lane->bytes_read < 0 ? 1 : 2],
			     strerror((int)-done.result));
		lane->offset += done.result;
		if (lane->offset == lane->end)
			post_next_block(lane);
		else if (lane->bytes_read)
			post(lane);
	}
	if (close(target))
		err(1, "%s", argv[2]);
	return 0;
}
