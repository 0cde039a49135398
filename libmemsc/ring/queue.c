// SPDX-License-Identifier: MIT
#include "queue.h"

#include <errno.h>

/* Highest first, so that the slots of a batch are taken in the order of their addresses. */
static void free_range(struct memsc_queue *queue, unsigned int first, unsigned int end)
{
	while (end > first)
		memsc_queue_free(queue, --end);
}

void memsc_queue_init(struct memsc_queue *queue, __u16 stack[MEMSC_MAX_SLOTS])
{
	queue->free_slots = queue->free_top = stack;
	queue->posted = 0;
	/* Each stream starts in the slot with its number. */
	queue->tail[MEMSC_ORDERED] = MEMSC_ORDERED;
	queue->tail[MEMSC_UNORDERED] = MEMSC_UNORDERED;
	free_range(queue, MEMSC_STREAMS, queue->client.slots);
}

int memsc_queue_grow(struct memsc_queue *queue, unsigned int slots)
{
	struct memsc_client *client = &queue->client;
	int granted = (int)(slots < MEMSC_MAX_SLOTS ? slots : MEMSC_MAX_SLOTS);

	if (slots <= client->slots)
		return 0;
	if (client->slots == MEMSC_MAX_SLOTS)
		return -EAGAIN;
	/* A ring without an id is not the module's, and is mapped in full from the start. */
	if (client->id)
		granted = memsc_client_request(client, MEMSC_IOC_GROW, granted);
	if (granted < 0)
		return granted;
	free_range(queue, client->slots, granted);
	__atomic_store_n(&client->slots, granted, __ATOMIC_RELAXED);
	return 0;
}
