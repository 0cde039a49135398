// SPDX-License-Identifier: MIT
#include "watches.h"

#include "files.h"
#include "mutex.h"

#define ALWAYS_REPORTED (EPOLLERR | EPOLLHUP)

static void free_watch(struct process *process, unsigned int index)
{
	process->watches[index] = (struct remote_watch){ .next = process->state.free_watch };
	process->state.free_watch = index;
}

__u64 watch_create(unsigned int set, unsigned int epoch, const struct epoll_event *event)
{
	struct process *process = this_process();
	struct remote_watch watch = { .data = event->data.u64,
				      .set = set,
				      .epoch = epoch,
				      .events = event->events | ALWAYS_REPORTED };
	unsigned int index;

	mutex_lock(&process->mutex);
	index = process->state.free_watch;
	if (index) {
		process->state.free_watch = process->watches[index].next;
	} else if (process->state.watch_limit < MAX_WATCHES) {
		index = process->state.watch_limit ?: 1;
		process->state.watch_limit = index + 1;
	}
	if (index) {
		watch.serial = process_new_serial();
		process->watches[index] = watch;
	}
	mutex_unlock(&process->mutex);
	return (__u64)watch.serial << 32 | index;
}

void watch_discard(__u64 key)
{
	struct process *process = this_process();

	mutex_lock(&process->mutex);
	free_watch(process, (unsigned int)key);
	mutex_unlock(&process->mutex);
}

/* With a @set of 0, from all sets. */
static void remove_watches(struct process *process, int fd, unsigned int set)
{
	for (unsigned int *at = &process->first_watch[fd], index; (index = *at);) {
		if (set && (process->watches[index].set != set || process->watches[index].moved)) {
			at = &process->watches[index].next;
			continue;
		}
		*at = process->watches[index].next;
		free_watch(process, index);
	}
}

void watch_replace(int fd, unsigned int set, __u64 key)
{
	struct process *process = this_process();

	mutex_lock(&process->mutex);
	remove_watches(process, fd, set);
	if (key) {
		process->watches[(unsigned int)key].next = process->first_watch[fd];
		process->first_watch[fd] = (unsigned int)key;
	}
	mutex_unlock(&process->mutex);
}

void watches_forget(int fd)
{
	if (read_once(this_process()->first_watch[fd]))
		watch_replace(fd, 0, 0);
}

static void move_watches(struct process *process, int from, int to)
{
	for (unsigned int index; (index = process->first_watch[from]);) {
		struct remote_watch *watch = &process->watches[index];

		process->first_watch[from] = watch->next;
		watch->next = process->first_watch[to];
		watch->moved = true;
		process->first_watch[to] = index;
	}
}

void watches_close(int fd, struct remote_file file)
{
	struct process *process = this_process();

	if (!read_once(process->first_watch[fd]))
		return;
	mutex_lock(&process->mutex);
	for (int other = 0; file.set && other < (int)process->state.file_limit; other++)
		if (other != fd && file_of(other).set == file.set)
			move_watches(process, fd, other);
	remove_watches(process, fd, 0);
	mutex_unlock(&process->mutex);
}

bool watch_translate(unsigned int set, struct epoll_event *event)
{
	struct process *process = this_process();
	const struct remote_watch *watch = &process->watches[event->data.u64 % MAX_WATCHES];
	bool found;

	mutex_lock(&process->mutex);
	found = watch->serial && watch->serial == event->data.u64 >> 32 && watch->set == set;
	event->data.u64 = watch->data;
	event->events &= watch->events;
	mutex_unlock(&process->mutex);
	return found && event->events;
}

int watches_report_lost(unsigned int set, unsigned int epoch, struct epoll_event *events, int most)
{
	struct process *process = this_process();
	int count = 0;

	mutex_lock(&process->mutex);
	for (unsigned int i = 1; i < process->state.watch_limit && count < most; i++) {
		struct remote_watch *watch = &process->watches[i];

		if (!watch->serial || watch->set != set || watch->epoch == epoch || !watch->events)
			continue;
		events[count].events = watch->events & (ALWAYS_REPORTED | EPOLLIN | EPOLLOUT);
		events[count++].data.u64 = watch->data;
		if (watch->events & (EPOLLET | EPOLLONESHOT))
			watch->events = 0;
	}
	mutex_unlock(&process->mutex);
	return count;
}
