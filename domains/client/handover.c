// SPDX-License-Identifier: MIT
/*
 * The value is: the process id; for each service, 1 more than its connection, and whether its
 * mirror is alive; the number of each descriptor, with its kind, its service and 1 more than its
 * remote one; ";"; the working directory's level and its path.
 */
#include "handover.h"

#include <fcntl.h>

#include "directory.h"
#include "epolls.h"
#include "files.h"
#include "mutex.h"
#include "session.h"

/* Beyond the stand-ins, each server may have a file that is being opened or closed. */
#define MAX_REMOTE (2 * MAX_FILES)

static void put(struct memsc_text *text, unsigned long number)
{
	memsc_put_number(text, number, 0);
	memsc_put_char(text, ' ');
}

/* The events of an epoll set would have no watches, so it gets a new remote half. */
static void put_file(struct memsc_text *text, int fd)
{
	struct remote_file file = file_of(fd);

	if (!file_is_mirrored(file) || memsc_trap(__NR_fcntl, fd, F_GETFD))
		return;
	put(text, fd);
	put(text, file.kind);
	put(text, file.service);
	put(text, file.kind == FILE_REMOTE && session_is_alive(file.service, file.epoch) ?
			  file.remote + 1L :
			  0);
}

bool handover_write(char *buffer)
{
	struct memsc_text text = { buffer, buffer + HANDOVER_SIZE };
	struct process *process = this_process();

	memsc_put(&text, HANDOVER_VARIABLE "=");
	put(&text, memsc_trap(__NR_getpid));
	for (int service = 0; service < service_count; service++) {
		put(&text, process->sessions[service].supervisor + 1);
		put(&text, session_is_alive(service, process->sessions[service].epoch));
	}
	for (unsigned int fd = 0; fd < read_once(process->state.file_limit); fd++)
		put_file(&text, fd);
	memsc_put_char(&text, ';');
	mutex_lock(&process->mutex);
	put(&text, process->state.cwd_level);
	memsc_put(&text, process->state.cwd);
	mutex_unlock(&process->mutex);
	memsc_put_char(&text, '\0');
	return text.at < text.end;
}

void handover_keep_connections(bool keep)
{
	for (int service = 0; service < service_count; service++)
		memsc_trap(__NR_fcntl, this_process()->sessions[service].supervisor, F_SETFD,
			   keep ? 0 : FD_CLOEXEC);
}

void handover_close_others(int service, unsigned int epoch)
{
	unsigned int first = 0, limit = 0;
	struct remote_call call;
	char *kept;

	if (call_begin(&call, service, epoch, false))
		return;
	kept = map_memory(MAX_REMOTE);
	for (unsigned int fd = 0; kept && fd < this_process()->state.file_limit; fd++) {
		struct remote_file file = file_of(fd);

		if (file.service != service || file.epoch != epoch ||
		    (unsigned int)file.remote >= MAX_REMOTE)
			continue;
		kept[file.remote] = true;
		limit = (unsigned int)file.remote < limit ? limit : file.remote + 1U;
	}
	for (unsigned int remote = 0; remote < limit; remote++) {
		if (!kept[remote])
			continue;
		if (first < remote)
			call_run(&call, __NR_close_range, first, remote - 1);
		first = remote + 1;
	}
	if (kept) {
		call_run(&call, __NR_close_range, first, UINT_MAX);
		memsc_trap(__NR_munmap, kept, MAX_REMOTE);
	}
	call_end(&call);
}

static void read_files(const char **at, const unsigned int epochs[MAX_SERVICES])
{
	long fd;

	while ((fd = memsc_scan_number(at, MAX_FILES - 1)) >= 0) {
		long kind = memsc_scan_number(at, FILE_EPOLL);
		long service = memsc_scan_number(at, service_count - 1);
		long remote = memsc_scan_number(at, INT_MAX + 1L);

		if (service < 0 || remote < 0)
			return;
		file_set(fd, kind == FILE_EPOLL ?
				     epolls_new_set() :
				     (struct remote_file){ FILE_REMOTE, service,
							   remote ? epochs[service] : 0, remote - 1,
							   .level = 0 });
	}
}

bool handover_read(const char *value)
{
	unsigned int epochs[MAX_SERVICES] = { 0 };

	if (memsc_scan_number(&value, INT_MAX) != memsc_trap(__NR_getpid))
		return false;
	for (int service = 0; service < service_count; service++) {
		long connection = memsc_scan_number(&value, MAX_FILES) - 1;
		bool alive = memsc_scan_number(&value, 1) > 0;

		if (connection < 0)
			continue;
		file_set(connection,
			 (struct remote_file){ .kind = FILE_HIDDEN, .service = NO_SERVICE });
		epochs[service] = session_resume(service, connection, alive);
	}
	handover_keep_connections(false);
	read_files(&value, epochs);
	directory_resume(memsc_after(value, ";") ?: "");
	for (int service = 0; service < service_count; service++)
		handover_close_others(service, epochs[service]);
	return true;
}
