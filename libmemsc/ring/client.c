// SPDX-License-Identifier: MIT
#include "client.h"

#include <errno.h>

#include "device.h"

int memsc_client_create(struct memsc_client *client, unsigned int flags, unsigned int slots)
{
	struct memsc_create create = {
		.abi_version = MEMSC_ABI_VERSION,
		.flags = flags,
		.slots = slots,
	};
	long error = memsc_device_open();
	char *base;

	if (error)
		return (int)error;
	client->entries = 0;
	client->epoch = memsc_epoch_begin();
	if (!client->epoch)
		return -ENOMEM;
	error = memsc_device_ioctl(MEMSC_IOC_CREATE, &create);
	if (error)
		return (int)error;

	base = (char *)(unsigned long)create.address;
	client->control = (struct memsc_control *)base;
	client->boards = (struct memsc_board *)(base + create.boards_offset);
	client->done = (__u64 *)(base + create.done_offset);
	client->id = create.id;
	client->size = create.size;
	client->slots = create.slots;
	client->key_sets = 0;
	client->entries = (struct memsc_entry *)(base + create.entries_offset);
	return 0;
}

void memsc_client_destroy(struct memsc_client *client)
{
	bool mapped = memsc_client_alive(client);

	client->entries = 0;
	if (mapped)
		memsc_trap(__NR_munmap, client->control, client->size);
}

/* A restored process has zeros in the ring's place, and may give its id to another. */
static bool is_lost(const struct memsc_client *client)
{
	return __atomic_load_n(&client->control->id, __ATOMIC_RELAXED) != client->id;
}

int memsc_client_enter(const struct memsc_client *client, unsigned int flags, unsigned int slot,
		       __u64 deadline)
{
	struct memsc_enter enter = {
		.id = client->id,
		.flags = flags,
		.slot = slot,
		.deadline = deadline,
	};

	return is_lost(client) ? -ENOENT : (int)memsc_device_ioctl(MEMSC_IOC_ENTER, &enter);
}

int memsc_client_request(const struct memsc_client *client, unsigned int command, int value)
{
	struct memsc_request request = { .id = client->id, .value = value };

	return is_lost(client) ? -ENOENT : (int)memsc_device_ioctl(command, &request);
}

unsigned int memsc_client_name_keys(struct memsc_client *client, bool idle)
{
	unsigned int rights = memsc_key_rights(), set;
	__u32 *keys = client->control->keys;

	for (set = 0; set < client->key_sets; set++)
		if (keys[set] == rights)
			return MEMSC_ENTRY_KEYS(set + 1);
	if (set == MEMSC_KEY_SETS) {
		if (!idle)
			return 0;
		set = 0;
	}
	/* The post releases this. */
	keys[set] = rights;
	client->key_sets = set + 1;
	return MEMSC_ENTRY_KEYS(set + 1);
}

#define load(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)

bool memsc_client_announce(const struct memsc_client *client)
{
	const struct memsc_control *control = client->control;
	struct memsc_board *board = &client->boards[control->board];
	unsigned int bit = control->bit;

	if (load(control->needs) & MEMSC_NEED_ENTER)
		return true;
	/*
	 * The word before the summary, as a worker takes the summary first.
	 * The summary before the doorbell: memsc_pool_raise_doorbell() stores
	 * the doorbell and then loads the summary.
	 */
	__atomic_fetch_or(&board->rings[bit / 64], 1ULL << (bit % 64), __ATOMIC_SEQ_CST);
	__atomic_fetch_or(&board->summary, 1ULL << (bit / 64), __ATOMIC_SEQ_CST);
	return load(board->doorbell);
}

bool memsc_client_unseen(const struct memsc_client *client)
{
	const struct memsc_control *control = client->control;
	const struct memsc_board *board = &client->boards[control->board];
	unsigned int bit = control->bit;
	unsigned int needs = load(control->needs);

	if (needs & MEMSC_NEED_HELD)
		return false;
	if ((needs & MEMSC_NEED_ENTER) || is_lost(client))
		return true;
	/* A pool takes every announcement before it goes to sleep. */
	return (needs & MEMSC_NEED_ANNOUNCE) && load(board->doorbell) &&
	       (load(board->rings[bit / 64]) >> (bit % 64) & 1);
}
