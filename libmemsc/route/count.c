// SPDX-License-Identifier: MIT
#include "count.h"

#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/mman.h>

#include "config.h"

struct memsc_stats *memsc_counts;
static bool counts_are_shared;

static struct memsc_stats *map(int flags, long fd)
{
	long address = memsc_trap(__NR_mmap, 0, sizeof(struct memsc_stats), PROT_READ | PROT_WRITE,
				  flags, fd, 0);

	return memsc_failed(address) ? 0 : (struct memsc_stats *)address;
}

/*
 * A daemon may start programs long after the file's reader has gone, so a file
 * that is missing or has become something else is no error.
 */
static struct memsc_stats *map_file(const char *path)
{
	long fd =
		memsc_trap(__NR_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct memsc_stats *stats = 0;

	if (fd < 0)
		return 0;
	if (memsc_trap(__NR_lseek, fd, 0, SEEK_END) == sizeof(*stats))
		stats = map(MAP_SHARED, fd);
	memsc_trap(__NR_close, fd);
	if (stats && stats->magic != MEMSC_STATS_MAGIC) {
		memsc_trap(__NR_munmap, stats, sizeof(*stats));
		return 0;
	}
	return stats;
}

void memsc_count_init(void)
{
	if (memsc_config.stats_file) {
		memsc_counts = map_file(memsc_config.stats_file);
		counts_are_shared = true;
	} else if (memsc_config.stats) {
		memsc_counts = map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
		if (memsc_counts)
			memsc_trap(__NR_madvise, memsc_counts, sizeof(*memsc_counts),
				   MADV_WIPEONFORK);
	}
}

void memsc_count_report(void)
{
	/* Too large for a small thread's stack. */
	static char text[MEMSC_STATS_TEXT_SIZE] memsc_seldom_used;
	static bool busy;
	struct memsc_stats *stats = memsc_counts;

	if (!stats || counts_are_shared || __atomic_test_and_set(&busy, __ATOMIC_ACQUIRE))
		return;
	memsc_trap(__NR_write, 2, text, memsc_stats_format(stats, text));
	for (int shard = 0; shard < MEMSC_STATS_SHARDS; shard++)
		for (int outcome = 0; outcome < MEMSC_OUTCOMES; outcome++)
			__atomic_store_n(&stats->counts[shard][outcome], 0, __ATOMIC_RELAXED);
	__atomic_clear(&busy, __ATOMIC_RELEASE);
}
