// SPDX-License-Identifier: MIT
#include <errno.h>
#include <memsc_prog.h>
#include <poll.h>

#include "kv.h"

MEMSC_LICENSE("Dual MIT/GPL");

/* Turns the request into its reply, and returns the reply's size. */
memsc_function long answer(struct kv *area, long size)
{
	struct kv_message *message = &area->message;
	bool sets = message->command == KV_SET;

	if (size < KV_HEADER || size > (long)sizeof(*message) ||
	    (!sets && message->command != KV_GET)) {
		message->command = KV_BAD;
		return 1;
	}
	message->command = sets ? KV_FULL : KV_MISSING;
	memsc_for(probe, 0, KV_PROBES) {
		struct kv_item *item =
			memsc_at(area, items, (kv_hash(message->key) + probe) % KV_ITEMS);

		if (item->size &&
		    (item->key[0] != message->key[0] || item->key[1] != message->key[1]))
			continue;
		if (sets)
			*item = (struct kv_item){ { message->key[0], message->key[1] },
						  size,
						  message->value };
		else if (item->size)
			message->value = item->value;
		else
			break;
		message->command = KV_OK;
		return sets ? KV_HEADER : (long)item->size;
	}
	return KV_HEADER;
}

/* Sends the reply in the request's own packet. A full socket drops it, as UDP allows. */
memsc_function void serve(struct kv *area, long fd, long packet)
{
	long message = memsc_address(area, message), size = memsc_packet_size(packet);

	memsc_packet_read(packet, 0, message, size <= (long)sizeof(area->message) ? size : 0);
	size = answer(area, size);
	memsc_packet_resize(packet, size);
	memsc_packet_write(packet, 0, message, size);
	memsc_packet_send(fd, packet, memsc_address(area, peer), sizeof(area->peer));
}

MEMSC_PROGRAM(kv, struct kv, (int fd, long limit), .version = 1)
{
	memsc_for(i, 0, KV_BATCH) {
		long request = memsc_packet_receive(fd, memsc_address(area, peer));

		if (request == -EAGAIN)
			return memsc_restart_on(fd, POLLIN);
		if (request < 0)
			return request;
		serve(area, fd, request);
		if (++area->served == limit)
			return 0;
	}
	return memsc_restart();
}
