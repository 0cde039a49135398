// SPDX-License-Identifier: MIT
#include "marshal.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/mount.h>

#include "files.h"
#include "paths.h"
#include "postpone.h"
#include "session.h"
#include "unix.h"

#define MAX_PATHS 2

static const struct signature signatures[MEMSC_NR_CALLS] = {
#include "memsc_signatures.h"
};

/* Where a call's flags are, if it opens a file or makes a socket. */
static int flags_index(long nr)
{
	switch (nr) {
	case __NR_open:
	case __NR_socket:
		return 1;
	case __NR_openat:
		return 2;
	case __NR_accept4:
		return 3;
	default:
		return 0;
	}
}

bool marshal_may_block(long nr, const long args[6])
{
	if (nr == __NR_flock)
		return !(args[1] & (LOCK_NB | LOCK_UN));
	if (nr == __NR_fcntl)
		return (int)args[1] == F_SETLKW || (int)args[1] == F_OFD_SETLKW;
	return nr == __NR_accept || nr == __NR_accept4 || nr == __NR_connect;
}

static long copy_text(struct remote_call *call, long *argument)
{
	const char *text = (const char *)*argument;
	size_t size = strlen(text) + 1;

	if (size > PATH_MAX)
		return -ENAMETOOLONG;
	*argument = call_put(call, text, size);
	return 0;
}

static long copy_buffer(struct remote_request *request, struct remote_call *call, int index)
{
	const struct argument *argument = &request->signature->arguments[index];
	long *size_argument = &request->args[argument->size_index];
	size_t size = reply_size(argument->type);
	void *buffer;

	if (argument->size == SIZE_POINTER) {
		if (is_bad((void *)*size_argument))
			return -EFAULT;
		size = *(const socklen_t *)*size_argument;
	} else if (argument->size == SIZE_ARGUMENT) {
		size = (unsigned int)*size_argument;
	}
	if (size > (argument->kind == ARGUMENT_IN ? MARSHAL_MAX_BUFFER : INT_MAX))
		return -EINVAL;
	size = min(size, MARSHAL_MAX_BUFFER);
	buffer = call_reserve(call, size);
	if (argument->kind != ARGUMENT_OUT)
		copy_bytes(buffer, (const void *)request->args[index], size);
	request->args[index] = call_address(call, buffer);
	if (argument->size == SIZE_POINTER) {
		request->length = call_reserve(call, sizeof(socklen_t));
		*request->length = size;
		*size_argument = call_address(call, request->length);
	} else if (argument->size == SIZE_ARGUMENT) {
		*size_argument = size;
	}
	if (argument->kind != ARGUMENT_IN) {
		request->output = index;
		request->buffer = buffer;
		request->size = size;
	}
	return 0;
}

long marshal_copy_in(struct remote_request *request, struct remote_call *call)
{
	long error = 0;

	for (int i = 0; i < 6 && !error; i++) {
		const struct argument *argument = &request->signature->arguments[i];

		if (is_bad((void *)request->args[i]) || argument->kind < ARGUMENT_PATH)
			continue;
		error = argument->kind <= ARGUMENT_TEXT ? copy_text(call, &request->args[i]) :
							  copy_buffer(request, call, i);
	}
	return error;
}

bool marshal_copy_out(const struct remote_request *request, long result)
{
	const struct argument *argument = &request->signature->arguments[request->output];
	void *destination = (void *)request->given[request->output];
	size_t size = request->size;

	if (request->signature->result == RESULT_ZERO && result)
		return false;
	if (request->signature->result == RESULT_COUNT) {
		/* With no buffer, the calls for attributes give the size that they would need. */
		bool asks_size = !size && request->nr != __NR_getdents64 &&
				 request->nr != __NR_readlink && request->nr != __NR_readlinkat;

		if ((size_t)result > (asks_size ? XATTR_SIZE_MAX : size))
			return false;
		size = min(size, (size_t)result);
	}
	if (!request->buffer)
		return true;
	if (request->length) {
		socklen_t length = read_once(*request->length);

		if (length > reply_longest(argument->type, size))
			return false;
		*(socklen_t *)request->given[argument->size_index] = length;
		size = min(size, length);
	}
	copy_bytes(destination, request->buffer, size);
	return reply_check(argument->type, destination, size, request->service);
}

static long exchange(struct remote_request *request)
{
	struct remote_call call;
	long result = call_begin(&call, request->service, request->epoch,
				 marshal_may_block(request->nr, request->args));

	if (result)
		return result;
	request->epoch = call.session->epoch;
	result = marshal_copy_in(request, &call) ?:
						   call_run_array(&call, request->nr, request->args);
	if (result >= 0 && !marshal_copy_out(request, result))
		result = service_failure(request->service);
	call_end(&call);
	return result;
}

/* As in the kernel, the number is taken first, so that the call has no effect if there is none. */
static long exchange_for_descriptor(struct remote_request *request)
{
	int index = flags_index(request->nr);
	long fd = file_reserve(request->service, index && (request->args[index] & O_CLOEXEC));
	long remote;

	if (fd < 0)
		return fd;
	/* A disk cannot transfer straight to the shared memory. */
	if (index && request->signature->result == RESULT_FILE)
		request->args[index] &= ~O_DIRECT;
	remote = exchange(request);
	if (remote < 0 || remote > INT_MAX) {
		file_install(fd, NULL);
		return remote < 0 ? remote : service_failure(request->service);
	}
	file_install(fd, &(struct remote_file){ FILE_REMOTE, request->service, request->epoch,
						remote, .level = request->level });
	return fd;
}

static long run(struct remote_request *request)
{
	switch (request->signature->result) {
	case RESULT_REFUSED:
		return -ENOSYS;
	case RESULT_FILE:
	case RESULT_SOCKET:
		return exchange_for_descriptor(request);
	default:
		return exchange(request);
	}
}

static long locate(struct remote_request *request, struct path_place places[MAX_PATHS], int *count)
{
	const struct argument *arguments = request->signature->arguments;

	for (int i = 0; i < 6; i++) {
		bool has_at = i && arguments[i - 1].kind == ARGUMENT_AT;
		struct path_place *place = &places[*count];
		long error;

		if (arguments[i].kind != ARGUMENT_PATH)
			continue;
		/* The source of other mounts is a device or a mere name. */
		if (request->nr == __NR_mount && !i && !(request->args[3] & (MS_BIND | MS_MOVE)))
			continue;
		++*count;
		error = place_find(place, has_at ? request->args[i - 1] : AT_FDCWD,
				   (const char *)request->args[i],
				   walk_last_name(request->nr, request->given, *count - 1));
		if (error)
			return error;
		if (place->service != places->service)
			return -EXDEV;
		if (place->epoch != ANY_EPOCH && request->epoch != ANY_EPOCH &&
		    place->epoch != request->epoch)
			return service_failure(place->service);
		request->service = place->service;
		request->level = place->level;
		request->epoch = min(request->epoch, place->epoch);
		request->args[i] = (long)place->path;
		if (has_at)
			request->args[i - 1] = place->at;
	}
	return 0;
}

static bool is_rewritten(const struct path_place *place)
{
	return place->scratch && place->path >= place->scratch &&
	       place->path <= place->scratch + PATH_MAX;
}

static long run_for_paths(struct remote_request *request)
{
	struct path_place places[MAX_PATHS];
	int count = 0;
	long result = locate(request, places, &count);
	bool rewritten = false;

	for (int i = 0; i < count; i++)
		rewritten |= is_rewritten(&places[i]);
	if (!result && count && places->is_link &&
	    (request->nr == __NR_readlink || request->nr == __NR_readlinkat)) {
		const long *output = request->args + (request->nr == __NR_readlink ? 1 : 2);

		result = place_read_link(places, (char *)output[0], output[1]);
	} else if (!result && request->service != NO_SERVICE) {
		result = run(request);
	} else if (!result && rewritten && (memsc_traits(request->nr) & MEMSC_T_OPENS)) {
		result = postpone_trap(request->nr, request->args);
	} else if (!result) {
		result = rewritten ? memsc_trap_array(request->nr, request->args) : LOCAL;
	}
	while (count)
		place_release(&places[--count]);
	return result;
}

static void begin(struct remote_request *request, const struct signature *signature, long nr,
		  const long args[6])
{
	*request = (struct remote_request){ signature, nr, args, .service = network_service,
					    .epoch = ANY_EPOCH };
	for (int i = 0; i < 6; i++)
		request->args[i] = args[i];
}

/* For a call whose first argument is a descriptor. Returns its kind. */
static enum file_kind locate_file(struct remote_request *request)
{
	struct remote_file file = file_of(request->given[0]);

	request->service = file.service;
	request->epoch = file.epoch;
	request->args[0] = file.remote;
	return file.kind;
}

bool marshal_find(struct remote_request *request, const struct signature *signature, long nr,
		  const long args[6])
{
	struct path_place places[MAX_PATHS];
	int count = 0;
	bool found;

	if (!signature || signature->result > RESULT_COUNT || marshal_may_block(nr, args))
		return false;
	begin(request, signature, nr, args);
	if (signature->arguments[0].kind == ARGUMENT_FD)
		return locate_file(request) == FILE_REMOTE;
	found = !locate(request, places, &count) && request->service != NO_SERVICE;
	while (count--) {
		found &= !places[count].scratch;
		place_release(&places[count]);
	}
	return found;
}

long marshal_as(const struct signature *signature, long nr, const long args[6])
{
	struct remote_request request;
	enum file_kind kind;

	begin(&request, signature, nr, args);
	if (signature->arguments[0].kind != ARGUMENT_FD)
		return run_for_paths(&request);
	kind = locate_file(&request);
	if (kind != FILE_REMOTE)
		return kind == FILE_HIDDEN ? -EBADF : unix_check(nr, args);
	return run(&request);
}

const struct signature *marshal_signature(long nr)
{
	if ((unsigned long)nr >= MEMSC_NR_CALLS || signatures[nr].result == RESULT_NONE)
		return NULL;
	return &signatures[nr];
}

long marshal(long nr, const long args[6])
{
	const struct signature *signature = marshal_signature(nr);

	return signature ? marshal_as(signature, nr, args) : LOCAL;
}
