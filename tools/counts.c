// SPDX-License-Identifier: MIT
/*
 * A descendant may have closed every descriptor and changed its user before it executes a program,
 * so the memory needs a name. It is a System V segment, because whoever may write a file may also
 * truncate it, and so kill the other processes with SIGBUS.
 */
#include "counts.h"

#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "status.h"

/* A descendant that drops root is served, and so counts, only if it may open the device. */
static int share_like_device(int id)
{
	struct shmid_ds segment = { 0 };
	struct stat device;

	if (geteuid() || stat(MEMSC_DEVICE, &device))
		return 0;
	segment.shm_perm.gid = device.st_gid;
	segment.shm_perm.mode = 0600 | (device.st_mode & 0066);
	return shmctl(id, IPC_SET, &segment);
}

struct shared_counts counts_share(void)
{
	int id = shmget(IPC_PRIVATE, sizeof(struct memsc_stats), 0600);
	struct memsc_stats *stats;

	if (id < 0)
		die_errno("cannot get System V shared memory to count calls in");
	stats = shmat(id, NULL, 0);
	/* Linux lets processes attach a removed segment for as long as it is in use. */
	if (shmctl(id, IPC_RMID, NULL) || stats == (void *)-1)
		die_errno("cannot attach System V shared memory to count calls in");
	/* In a user namespace, the device's group may have no id. */
	if (share_like_device(id))
		warn("descendants that drop root will not be counted");
	stats->magic = MEMSC_STATS_MAGIC;
	return (struct shared_counts){ format("%d %ld", id, memsc_status_read().filters), stats };
}

struct call_counts counts_trapped(const struct memsc_stats *stats)
{
	struct call_counts sum = { 0 };

	for (int shard = 0; shard < MEMSC_STATS_SHARDS; shard++)
		for (int nr = 0; nr < MEMSC_STATS_CALLS; nr++)
			sum.of[nr] += stats->trapped[shard][nr];
	return sum;
}

void counts_subtract(struct memsc_stats *stats, const struct memsc_stats *earlier)
{
	for (int shard = 0; shard < MEMSC_STATS_SHARDS; shard++) {
		for (int outcome = 0; outcome < MEMSC_OUTCOMES; outcome++)
			stats->counts[shard][outcome] -= earlier->counts[shard][outcome];
		for (int nr = 0; nr < MEMSC_STATS_CALLS; nr++)
			stats->trapped[shard][nr] -= earlier->trapped[shard][nr];
	}
}
