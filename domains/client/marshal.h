/* SPDX-License-Identifier: MIT */
/* Makes a call from its signature in calls.tbl: finds its domain, and copies its buffers both ways. */
#ifndef MEMSC_DOMAIN_MARSHAL_H
#define MEMSC_DOMAIN_MARSHAL_H

#include <sys/socket.h>

#include "replies.h"
#include "transport.h"

/* Two strings and one such buffer fit the arena. */
#define MARSHAL_MAX_BUFFER (DOMAIN_ARENA_SIZE / 2)

struct argument {
	enum __attribute__((packed)) {
		ARGUMENT_NUMBER,
		ARGUMENT_FD,
		ARGUMENT_AT,
		ARGUMENT_PATH,
		ARGUMENT_TEXT,
		ARGUMENT_IN,
		ARGUMENT_OUT,
		ARGUMENT_BOTH,
	} kind;
	unsigned char type; /* an enum type */
	enum __attribute__((packed)) {
		SIZE_FIXED,
		SIZE_ARGUMENT,
		SIZE_POINTER
	} size;
	unsigned char size_index;
};

struct signature {
	enum __attribute__((packed)) {
		RESULT_NONE, /* the table has no such call */
		RESULT_ZERO,
		RESULT_ANY,
		RESULT_COUNT,
		RESULT_FILE,
		RESULT_SOCKET,
		RESULT_REFUSED,
	} result;
	struct argument arguments[6];
};

struct remote_request {
	const struct signature *signature;
	long nr;
	const long *given;
	long args[6];
	int service;
	unsigned int epoch, level;
	/* The one buffer that the call fills, if any. */
	int output;
	void *buffer;
	size_t size;
	socklen_t *length;
};

/* Null if the table has none. */
const struct signature *marshal_signature(long nr);

/* Returns the call's result, or LOCAL. A call with neither descriptor nor path is the network's. */
long marshal(long nr, const long args[6]);

/* The same for a signature that depends on a command. */
long marshal_as(const struct signature *signature, long nr, const long args[6]);

/*
 * The steps of a call in a batch. The first is false unless the call is a domain's, makes no
 * descriptor, cannot block, and has paths that need no rewriting. The last is false for a bad reply.
 */
bool marshal_find(struct remote_request *request, const struct signature *signature, long nr,
		  const long args[6]);
long marshal_copy_in(struct remote_request *request, struct remote_call *call);
bool marshal_copy_out(const struct remote_request *request, long result);

/* Whether a call that is no transfer and no open may wait for another party. */
bool marshal_may_block(long nr, const long args[6]);

#endif
