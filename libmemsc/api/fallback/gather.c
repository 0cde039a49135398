// SPDX-License-Identifier: MIT
#include "gather.h"

#include "divert.h"

void memsc_gather(struct fallback_job **jobs, unsigned int count, enum job_runner runner)
{
	struct memsc_entry calls[MEMSC_DIVERT_BATCH];
	struct job_ring *ring = jobs[0]->ring;
	unsigned int made;

	/* From here on a cancel must not report that the call will never start. */
	for (unsigned int i = 0; i < count; i++) {
		const struct memsc_entry *entry = &ring->entries[jobs[i]->slot];

		calls[i].state = MEMSC_POSTED;
		calls[i].nr = entry->nr;
		__builtin_memcpy(calls[i].args, entry->args, sizeof(entry->args));
		jobs[i]->started = true;
	}
	pthread_mutex_unlock(&ring->lock);
	made = memsc_domain_client->batch(calls, count);
	pthread_mutex_lock(&ring->lock);
	for (unsigned int i = 0; i < made; i++) {
		struct call_attempt *call = &jobs[i]->call;

		call->nr = calls[i].nr;
		__builtin_memcpy(call->args, calls[i].args, sizeof(call->args));
		call->begun = true;
		jobs[i]->ran_on_owner = runner == RUN_BY_OWNER;
		jobs[i]->gathered = calls[i].state == MEMSC_DONE;
		if (jobs[i]->gathered) {
			call->result = calls[i].result;
		} else {
			call->done = calls[i].result;
			call->file = MEMSC_FILE_SOCKET;
			call->writes = true;
		}
	}
	for (unsigned int i = made; i < count; i++)
		jobs[i]->started = false;
}
