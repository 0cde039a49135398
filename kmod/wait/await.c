// SPDX-License-Identifier: GPL-2.0
#include "await.h"

#include <linux/file.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "call/files.h"
#include "stream/job.h"

static void await_end(struct memsc_await *await)
{
	for (unsigned int i = 0; i < await->count; i++) {
		struct memsc_watch *watch = &await->watches[i];

		memsc_watch_leave(watch);
		if (watch->file)
			fput(watch->file);
	}
	if (await->watches != &await->only)
		kfree(await->watches);
	await->watches = NULL;
}

/* Whatever is wrong with a descriptor, the call itself can say better. */
static bool add_watch(struct memsc_job *job, struct pollfd asked)
{
	struct memsc_watch *watch = &job->await.watches[job->await.count];

	memsc_watch_init(watch, job, asked.fd < 0 ? NULL : fget(asked.fd),
			 demangle_poll(asked.events) | EPOLLERR | EPOLLHUP);
	job->await.count++;
	/* The kinds left out include those whose queues can be freed while the file is open. */
	return asked.fd < 0 ||
	       (watch->file && memsc_file_classify(watch->file) != MEMSC_FILE_PERSONAL);
}

static bool make_room(struct memsc_await *await, unsigned int count)
{
	await->watches = count <= 1 ? &await->only :
				      kmalloc_array(count, sizeof(await->only), GFP_KERNEL_ACCOUNT);
	await->count = 0;
	await->armed = false;
	await->too_many_queues = false;
	return await->watches;
}

/* Takes hold of the call's files. Returns 0, or why the call cannot wait here. */
enum memsc_bounce memsc_await_begin(struct memsc_job *job, const struct memsc_entry *call)
{
	const struct pollfd __user *user = u64_to_user_ptr(call->args[0]);
	struct memsc_await *await = &job->await;
	unsigned int count = call->args[1];

	if (count > MEMSC_MAX_POLLED || count > rlimit(RLIMIT_NOFILE))
		return MEMSC_BOUNCE_CALL;
	if (!make_room(await, count))
		return MEMSC_BOUNCE_NO_WORKER;
	while (await->count < count) {
		struct pollfd asked;

		if (copy_from_user(&asked, &user[await->count], sizeof(asked)) ||
		    !add_watch(job, asked)) {
			await_end(await);
			return MEMSC_BOUNCE_FILE;
		}
	}
	return 0;
}

/* The same for a list of the module's own, of at most MEMSC_RESERVED_WATCHES. */
enum memsc_bounce memsc_await_begin_on(struct memsc_job *job, const struct pollfd *files,
				       unsigned int count)
{
	if (!make_room(&job->await, count))
		return MEMSC_BOUNCE_NO_WORKER;
	for (unsigned int i = 0; i < count; i++) {
		if (!add_watch(job, files[i])) {
			await_end(&job->await);
			return MEMSC_BOUNCE_FILE;
		}
	}
	return 0;
}

/* Counts the files that have events. The first look also joins their queues. */
static int look(struct memsc_await *await)
{
	int ready = 0;

	await->armed = true;
	for (unsigned int i = 0; i < await->count; i++) {
		struct memsc_watch *watch = &await->watches[i];

		if (watch->file && memsc_watch_look(watch, !ready))
			ready++;
		await->too_many_queues |= watch->too_many_queues;
	}
	return ready;
}

static long report(struct memsc_await *await, struct pollfd __user *user, int ready)
{
	for (unsigned int i = 0; i < await->count; i++)
		if (put_user(mangle_poll(await->watches[i].found), &user[i].revents))
			return -EFAULT;
	return ready;
}

static enum memsc_state wait_for_events(struct memsc_job *job, const struct memsc_entry *call,
					long *result)
{
	struct memsc_await *await = &job->await;

	while (!memsc_job_stopped(job)) {
		int ready = look(await);

		if (ready) {
			*result = call ? report(await, u64_to_user_ptr(call->args[0]), ready) : 0;
			return MEMSC_DONE;
		}
		if (await->too_many_queues) {
			*result = MEMSC_BOUNCE_FILE;
			return MEMSC_BOUNCED;
		}
		if (memsc_job_sleep(job))
			return MEMSC_POSTED;
		cond_resched();
	}
	*result = await->armed ? MEMSC_CANCELED_INTERRUPTED : MEMSC_CANCELED_EARLY;
	return MEMSC_CANCELED;
}

/*
 * Returns the state in which the wait ends, or MEMSC_POSTED if the job has gone to sleep. @call is
 * NULL after memsc_await_begin_on().
 */
enum memsc_state memsc_await_run(struct memsc_job *job, const struct memsc_entry *call,
				 long *result)
{
	enum memsc_state state = wait_for_events(job, call, result);

	if (state != MEMSC_POSTED)
		await_end(&job->await);
	return state;
}
