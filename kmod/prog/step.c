// SPDX-License-Identifier: GPL-2.0
#include "step.h"

#include "core/cores.h"
#include "file.h"
#include "run.h"
#include "stream/complete.h"
#include "stream/job.h"

static_assert(MEMSC_PROG_MAX_WAITS <= MEMSC_RESERVED_WATCHES);

/* Has the job wait for its next pass. Returns MEMSC_POSTED, unless it cannot wait here. */
static enum memsc_state wait_for_next_pass(struct memsc_job *job, long *result)
{
	const struct memsc_kpass *pass = &job->program->pass;

	if (pass->nr_waits) {
		*result =
			memsc_poll_set_open(&job->files, &job->waiter, pass->waits, pass->nr_waits);
		if (*result)
			return MEMSC_BOUNCED;
	}
	/* Even if a file is ready, so that a busy server takes turns with the other jobs. */
	memsc_job_yield(job);
	return MEMSC_POSTED;
}

static enum memsc_state go_on(struct memsc_worker *worker, struct memsc_job *job, int fd,
			      long *result)
{
	struct memsc_instance *instance = job->program;

	if (job->files.watches) {
		enum memsc_state state = memsc_job_wait(job, result);

		if (state == MEMSC_POSTED)
			return state;
		memsc_poll_set_close(&job->files);
		if (state == MEMSC_BOUNCED)
			return state;
	}
	if (memsc_worker_has_pending_work())
		memsc_worker_do_pending_work(worker);
	memsc_cores_quiesce();
	if (memsc_job_stopped(job)) {
		*result = instance->started ? -EINTR : MEMSC_CANCELED_EARLY;
		return instance->started ? MEMSC_DONE : MEMSC_CANCELED;
	}
	*result = memsc_pass_check(worker, job->waiter.ring, fd);
	if (*result)
		return MEMSC_BOUNCED;

	*result = memsc_pass_make(instance, worker, job->waiter.ring);
	memsc_complete_count(job->waiter.ring, instance->pass.calls);
	if (!*result && instance->pass.restarts)
		return wait_for_next_pass(job, result);
	if (!*result)
		*result = READ_ONCE(instance->area->result);
	return MEMSC_DONE;
}

enum memsc_state memsc_instance_step(struct memsc_worker *worker, struct memsc_job *job,
				     const struct memsc_entry *call, long *result)
{
	int fd = call->args[0];
	enum memsc_state state;

	if (!job->program) {
		struct memsc_instance *instance;

		/* Only after this is the worker's table of descriptors known to be the owner's. */
		*result =
			fd < 0 ? MEMSC_BOUNCE_CALL : memsc_pass_check(worker, job->waiter.ring, fd);
		if (*result)
			return MEMSC_BOUNCED;
		instance = memsc_instance_claim(fd);
		*result = PTR_ERR_OR_ZERO(instance);
		if (*result)
			return MEMSC_DONE;
		job->program = instance;
	}
	state = go_on(worker, job, fd, result);
	if (state != MEMSC_POSTED) {
		memsc_instance_release(job->program);
		job->program = NULL;
	}
	return state;
}
