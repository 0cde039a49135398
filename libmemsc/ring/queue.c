// SPDX-License-Identifier: MIT
#include "queue.h"

#include <errno.h>
#include <linux/mman.h>

#define STACK_SIZE (MEMSC_MAX_SLOTS * sizeof(__u16))

/* Highest first, so that the slots of a batch are taken in the order of their addresses. */
static void free_range(struct memsc_queue *queue, unsigned int first, unsigned int end)
{
	while (end > first)
		memsc_queue_free(queue, --end);
}

int memsc_queue_init(struct memsc_queue *queue)
{
	long stack = memsc_trap(__NR_mmap, 0, STACK_SIZE, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memsc_failed(stack))
		return (int)stack;
	queue->free_slots = queue->free_top = (__u16 *)stack;
	queue->posted = 0;
	/* Each stream starts in the slot with its number. */
	queue->tail[MEMSC_ORDERED] = MEMSC_ORDERED;
	queue->tail[MEMSC_UNORDERED] = MEMSC_UNORDERED;
	free_range(queue, MEMSC_STREAMS, queue->client.slots);
	return 0;
}

void memsc_queue_destroy(struct memsc_queue *queue)
{
	memsc_client_destroy(&queue->client);
	if (queue->free_slots)
		memsc_trap(__NR_munmap, queue->free_slots, STACK_SIZE);
	queue->free_slots = 0;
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
