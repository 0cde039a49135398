/* SPDX-License-Identifier: MIT */
/*
 * A key-value store over UDP. A request is a struct kv_message that ends after its key, or for a
 * SET after its value. The reply is the same message, with a status in place of the command, and
 * for a GET with the value.
 */
#ifndef KV_H
#define KV_H

#include <memsc.h>
#include <netinet/in.h>
#include <stddef.h>

#define KV_ITEMS 4096
#define KV_PROBES 8
#define KV_BATCH 16

enum {
	KV_GET = 'G',
	KV_SET = 'S',
	KV_OK = '+',
	KV_MISSING = '-',
	KV_FULL = 'F',
	KV_BAD = '?'
};

struct kv_value {
	uint64_t words[8];
};

struct kv_message {
	uint8_t command;
	uint8_t tag[7]; /* returned unchanged, for the client to match replies */
	uint64_t key[2]; /* any 16 bytes */
	struct kv_value value;
};

#define KV_HEADER ((long)offsetof(struct kv_message, value))

struct kv_item {
	uint64_t key[2];
	uint64_t size; /* of the reply to a GET; 0 if the item is free */
	struct kv_value value;
};

struct kv {
	long served;
	struct kv_message message;
	struct sockaddr_in6 peer;
	struct kv_item items[KV_ITEMS];
};

static inline __attribute__((always_inline)) uint64_t kv_hash(const uint64_t key[2])
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	uint64_t hash = (key[0] * odd + key[1]) * odd;

	return (hash ^ hash >> 32) * odd >> 32;
}

/* kv(fd, limit) serves requests on the socket @fd. It returns after @limit, or with 0 never. */
extern const struct memsc_program kv_program;

#endif
