// SPDX-License-Identifier: MIT
#include "process.h"

#include "mutex.h"

#define COUNTERS_SIZE (MEMSC_REMOTE_COUNTERS * sizeof(struct memsc_remote_counter))

struct process *main_process;
__thread struct process *vfork_process;

void process_inherit(struct process *child, struct process *parent)
{
	mutex_lock(&parent->mutex);
	copy_bytes(&child->state, &parent->state, sizeof(child->state));
	copy_bytes(child->files, parent->files,
		   child->state.file_limit * sizeof(struct remote_file));
	copy_bytes(child->first_watch, parent->first_watch, child->state.file_limit * sizeof(int));
	copy_bytes(child->watches, parent->watches,
		   child->state.watch_limit * sizeof(struct remote_watch));
	mutex_unlock(&parent->mutex);
}

struct process *process_create(void)
{
	struct process *process = map_memory(sizeof(*process));

	if (!process)
		return NULL;
	for (int service = 0; service < service_count; service++)
		process->sessions[service].supervisor = -1;
	process->state.identity = 1;
	process->state.cwd_service = NO_SERVICE;
	return process;
}

unsigned int process_new_serial(void)
{
	return __atomic_add_fetch(&this_process()->state.serials, 1, __ATOMIC_RELAXED) ?: 1;
}

static long map_file(int fd, size_t size)
{
	return memsc_trap(__NR_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

long session_map(struct remote_session *session, int memory, int counters)
{
	long first = map_file(memory, DOMAIN_MEMORY_SIZE);
	long second = memsc_failed(first) ? first : map_file(counters, COUNTERS_SIZE);

	if (memsc_failed(second)) {
		if (!memsc_failed(first))
			memsc_trap(__NR_munmap, first, DOMAIN_MEMORY_SIZE);
		return second;
	}
	/* It holds the buffers of other processes. */
	memsc_trap(__NR_madvise, first, DOMAIN_MEMORY_SIZE, MADV_DONTDUMP);
	session->board = (struct domain_board *)first;
	session->counters = (struct memsc_remote_counter *)second;
	return 0;
}

void session_unmap(struct remote_session *session)
{
	if (!session->board)
		return;
	memsc_trap(__NR_munmap, session->board, DOMAIN_MEMORY_SIZE);
	memsc_trap(__NR_munmap, session->counters, COUNTERS_SIZE);
	session->board = NULL;
}

void process_destroy(struct process *process)
{
	for (int service = 0; service < service_count; service++)
		session_unmap(&process->sessions[service]);
	memsc_trap(__NR_munmap, process, sizeof(*process));
}

void *scratch_get(size_t size)
{
	struct process *process = this_process();

	for (int i = 0; i < SCRATCH_BUFFERS && size <= SCRATCH_SIZE; i++)
		if (!(__atomic_fetch_or(&process->scratch_in_use, 1U << i, __ATOMIC_ACQUIRE) &
		      1U << i))
			return process->scratch[i];
	return map_memory(size);
}

void scratch_put(void *memory, size_t size)
{
	struct process *process = this_process();
	size_t index = ((unsigned long)memory - (unsigned long)process->scratch) / SCRATCH_SIZE;

	if (index < SCRATCH_BUFFERS)
		__atomic_fetch_and(&process->scratch_in_use, ~(1U << index), __ATOMIC_RELEASE);
	else if (memory)
		memsc_trap(__NR_munmap, memory, size);
}
