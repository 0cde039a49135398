// SPDX-License-Identifier: GPL-2.0
#include "user_ids.h"

/* Whether the process may give up a real or saved id other than root's, who can kill it anyway. */
static bool may_leave_user(const struct cred *cred)
{
	kuid_t root = make_kuid(cred->user_ns, 0);
	bool one_user = uid_eq(cred->uid, cred->suid);

	if (one_user && uid_eq(cred->uid, root))
		return false;
	return !one_user || !uid_eq(cred->uid, cred->euid) ||
	       cap_raised(cred->cap_permitted, CAP_SETUID);
}

/* Replaces the credentials that others see when they act on the current thread. */
static void set_real_cred(const struct cred *cred)
{
	put_cred(rcu_replace_pointer(current->real_cred, cred, true));
}

/*
 * For a worker that is about to sleep: no id lets a user signal it, until it shows them again. It must
 * do so before any task work: Landlock's calls commit_creds(), which hidden ids would crash.
 */
void memsc_user_ids_hide(void)
{
	struct cred *hidden = may_leave_user(current_cred()) ? prepare_creds() : NULL;

	if (!hidden)
		return;
	hidden->uid = INVALID_UID;
	hidden->suid = INVALID_UID;
	set_real_cred(hidden);
}

void memsc_user_ids_show(void)
{
	if (current_real_cred() != current_cred())
		set_real_cred(get_current_cred());
}

/* Whether none of the program's threads has the ids of @worker, which is between calls. */
bool memsc_user_ids_are_stale(struct task_struct *worker)
{
	struct task_struct *task;
	const struct cred *own;
	bool stale = true;

	rcu_read_lock();
	own = rcu_dereference(worker->cred);
	for_each_thread(worker, task) {
		const struct cred *cred = __task_cred(task);

		if (uid_eq(cred->uid, own->uid) && uid_eq(cred->suid, own->suid) &&
		    !memsc_task_is_worker(task)) {
			stale = false;
			break;
		}
	}
	rcu_read_unlock();
	return stale;
}

/*
 * Shows the ids, and replaces stale ones by the main thread's. Also moves the worker to its present
 * user's count of threads, since its exit takes it off that count.
 */
void memsc_user_ids_refresh(struct memsc_worker *worker)
{
	const struct cred *old = worker->counted_as;

	WRITE_ONCE(worker->has_stale_ids, false);
	memsc_user_ids_show();
	if (memsc_user_ids_are_stale(current))
		memsc_context_adopt(current->group_leader);
	worker->counted_as = get_current_cred();
	if (old->ucounts != current_ucounts()) {
		kernel_function(inc_rlimit_ucounts)(current_ucounts(), UCOUNT_RLIMIT_NPROC, 1);
		kernel_function(dec_rlimit_ucounts)(old->ucounts, UCOUNT_RLIMIT_NPROC, 1);
	}
	put_cred(old);
}
