// SPDX-License-Identifier: GPL-2.0
/*
 * Only a thread itself may follow its pointer to a filter. So a worker inherits the filter of the
 * owner that starts it, serves only owners that have the same one, and consults its own.
 */
#include "seccomp.h"

#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/uaccess.h>

#include "compat/layout.h"
#include "memsc_filter.h"

#define ALL_ARGUMENTS GENMASK(5, 0)

bool memsc_seccomp_readable __ro_after_init;

/* Offsets in struct seccomp_filter, which is private to the kernel. */
static struct {
	long previous;
	long program;
	long always_allowed; /* a bit for each call, for this filter and all before it */
} layout __ro_after_init;

void __init memsc_seccomp_init(void)
{
	layout.previous = memsc_layout_offset("seccomp_filter", "prev");
	layout.program = memsc_layout_offset("seccomp_filter", "prog");
	layout.always_allowed = memsc_layout_offset("seccomp_filter", "cache") +
				memsc_layout_offset("action_cache", "allow_native");
	memsc_seccomp_readable =
		layout.previous >= 0 && layout.program >= 0 && layout.always_allowed >= 0;
	if (!memsc_seccomp_readable)
		pr_notice("no BTF for seccomp filters, so threads that have one will only trap\n");
}

/* Whether none of the task's calls may be forwarded: it is in strict mode, or has been killed. */
bool memsc_seccomp_bars(struct task_struct *task)
{
	int mode = READ_ONCE(task->seccomp.mode);

	return mode && !(mode == SECCOMP_MODE_FILTER && memsc_seccomp_readable);
}

/*
 * Whether @other has the current thread's filters. A thread drops its filter early in its exit, while
 * its rings still live. It keeps its mode, and so never passes for one that was not filtered.
 */
bool memsc_seccomp_matches(struct task_struct *other)
{
	return READ_ONCE(other->seccomp.mode) == READ_ONCE(current->seccomp.mode) &&
	       READ_ONCE(other->seccomp.filter) == READ_ONCE(current->seccomp.filter);
}

static bool always_allows(const void *filter, unsigned int nr)
{
	return nr < SECCOMP_ARCH_NATIVE_NR &&
	       test_bit(array_index_nospec(nr, SECCOMP_ARCH_NATIVE_NR),
			(const unsigned long *)(filter + layout.always_allowed));
}

/* As in the kernel, the strictest filter decides. */
static enum memsc_verdict judge(const void *filter, const struct memsc_question *call)
{
	enum memsc_verdict verdict = MEMSC_ALLOWED;

	while (filter && !always_allows(filter, call->nr)) {
		const struct bpf_prog *program =
			*(struct bpf_prog *const *)(filter + layout.program);
		const struct sock_fprog_kern *source = program->orig_prog;
		enum memsc_verdict own =
			source ? memsc_filter_judge(source->filter, source->len, call) :
				 MEMSC_UNDECIDED;

		if (own == MEMSC_REFUSED)
			return own;
		if (own != MEMSC_ALLOWED)
			verdict = own;
		filter = *(void *const *)(filter + layout.previous);
	}
	return verdict;
}

static noinline bool allow_arguments(const void *filter, const struct memsc_entry *call)
{
	struct memsc_question question = { .nr = call->nr, .known = ALL_ARGUMENTS };

	memcpy(question.args, call->args, sizeof(question.args));
	return judge(filter, &question) == MEMSC_ALLOWED;
}

/*
 * Whether the current thread's filters plainly allow @call. Another thread may add a filter at any
 * time, but that keeps the earlier ones alive.
 */
bool memsc_seccomp_allows(const struct memsc_entry *call)
{
	const void *filter = READ_ONCE(current->seccomp.filter);

	return !filter || (memsc_seccomp_readable &&
			   (always_allows(filter, call->nr) || allow_arguments(filter, call)));
}

/* What the current thread's filters would say. */
enum memsc_verdict memsc_seccomp_verdict(const struct memsc_question *call)
{
	if (!READ_ONCE(current->seccomp.mode))
		return MEMSC_ALLOWED;
	if (memsc_seccomp_bars(current))
		return MEMSC_UNDECIDED;
	return judge(READ_ONCE(current->seccomp.filter), call);
}

/* Returns 0 or -errno. */
long memsc_seccomp_answer(struct memsc_question __user *argument)
{
	struct memsc_question question;

	if (copy_from_user(&question, argument, sizeof(question)))
		return -EFAULT;
	if ((question.known & ~ALL_ARGUMENTS) || question.reserved)
		return -EINVAL;
	return put_user(memsc_seccomp_verdict(&question), &argument->verdict);
}
