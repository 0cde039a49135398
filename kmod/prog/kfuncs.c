// SPDX-License-Identifier: GPL-2.0
#include "kfuncs.h"

#include <linux/btf.h>
#include <linux/btf_ids.h>
#include <linux/nospec.h>

#include "admit.h"
#include "call/seccomp.h"
#include "calls.h"
#include "compat/symbols.h"
#include "memory.h"
#include "packets.h"

/* The value of @work, which may sleep and use `pass`, unless the pass has been stopped. */
#define OUTSIDE(work)                                                    \
	({                                                               \
		struct memsc_kpass *pass = memsc_pass_step_out();        \
		IS_ERR(pass) ? PTR_ERR(pass) : memsc_pass_step_in(work); \
	})

/* The same for work that does not sleep. */
#define INSIDE(work)                                             \
	({                                                       \
		struct memsc_kpass *pass = memsc_pass_current(); \
		!pass ? -EPERM : pass->error ?: (work);          \
	})

static void *find_near(long address, long size)
{
	struct memsc_kpass *pass = memsc_pass_current();

	return pass && !pass->error ? memsc_in_area(pass, (void __user *)address, size) : NULL;
}

__bpf_kfunc_start_defs();

__bpf_kfunc u8 *memsc_pass_begin(const int rdwr_buf_size, u32 version, u32 calls, u32 cpu_ms)
{
	struct memsc_kpass *pass = memsc_pass_current();
	struct memsc_open_program *terms = pass ? &pass->instance->terms : NULL;

	if (!pass)
		return NULL;
	if (pass->instance->area)
		return rdwr_buf_size == terms->size ? (u8 *)pass->instance->area : NULL;
	terms->size = rdwr_buf_size;
	terms->version = version;
	terms->calls = calls ?: MEMSC_PROG_DEFAULT_CALLS;
	terms->cpu_ms = cpu_ms ?: MEMSC_PROG_DEFAULT_CPU_MS;
	return NULL;
}

__bpf_kfunc u8 *memsc_pass_view(u64 start, u64 room, u64 offset, const int rdwr_buf_size)
{
	struct memsc_kpass *pass = memsc_pass_current();
	u64 size = (unsigned int)rdwr_buf_size, whole;

	if (!pass || !pass->instance->area || !size || size > MEMSC_PROG_MAX_VIEW)
		return NULL;
	whole = pass->instance->terms.size;
	if (start > whole || room > whole - start || size > room || offset > room - size) {
		memsc_pass_stop(pass, -EFAULT);
		return pass->instance->spare;
	}
	/* The area has at least a page, so this bound holds even if the tests are mispredicted. */
	return (u8 *)pass->instance->area +
	       array_index_nospec(start + offset, PAGE_ALIGN(whole) - size + 1);
}

__bpf_kfunc long memsc_pass_loop(long expired)
{
	struct memsc_kpass *pass = memsc_pass_current();

	if (pass && expired)
		memsc_pass_stop(pass, -ETIMEDOUT);
	return pass && memsc_pass_goes_on(pass);
}

__bpf_kfunc long memsc_pass_opaque(long value)
{
	return value;
}

__bpf_kfunc long memsc_pass_call(long nr, struct memsc_pass_args *args)
{
	return args ? OUTSIDE(memsc_calls_make(pass, nr, args->args)) : -EINVAL;
}

__bpf_kfunc long memsc_pass_copy(long to, long from, long size)
{
	return OUTSIDE(memsc_calls_copy(pass, (void __user *)to, (void __user *)from, size));
}

__bpf_kfunc long memsc_pass_restart(long fd, long events)
{
	static const struct memsc_entry as_poll = { .nr = __NR_ppoll };
	struct memsc_kpass *pass = memsc_pass_current();

	if (!pass)
		return -EPERM;
	if (fd >= 0 && pass->nr_waits == MEMSC_PROG_MAX_WAITS)
		return memsc_pass_stop(pass, -E2BIG);
	if (fd >= 0 && !memsc_seccomp_allows(&as_poll))
		return memsc_pass_stop(pass, -EPERM);
	if (fd >= 0)
		pass->waits[pass->nr_waits++] = (struct pollfd){ min(fd, INT_MAX), events };
	pass->restarts = true;
	return 0;
}

__bpf_kfunc long memsc_pass_allocate(long size)
{
	return OUTSIDE(memsc_packet_allocate(pass, size));
}

__bpf_kfunc long memsc_pass_receive(long fd, long peer)
{
	return OUTSIDE(memsc_packet_receive(pass, fd, (void __user *)peer));
}

__bpf_kfunc long memsc_pass_size(long packet)
{
	return INSIDE(memsc_packet_size(pass, packet));
}

__bpf_kfunc long memsc_pass_read(long packet, long offset, long to, long size)
{
	void *near = find_near(to, size);

	if (near)
		return INSIDE(memsc_packet_read(pass, packet, offset, near, NULL, size));
	return OUTSIDE(memsc_packet_read(pass, packet, offset, NULL, (void __user *)to, size));
}

__bpf_kfunc long memsc_pass_write(long packet, long offset, long from, long size)
{
	void *near = find_near(from, size);

	if (near)
		return INSIDE(memsc_packet_write(pass, packet, offset, near, NULL, size));
	return OUTSIDE(memsc_packet_write(pass, packet, offset, NULL, (void __user *)from, size));
}

__bpf_kfunc long memsc_pass_trim(long packet, long offset, long size)
{
	return INSIDE(memsc_packet_trim(pass, packet, offset, size));
}

__bpf_kfunc long memsc_pass_resize(long packet, long size)
{
	return INSIDE(memsc_packet_resize(pass, packet, size));
}

__bpf_kfunc long memsc_pass_send(long fd, long packet, long peer, long peer_size)
{
	return OUTSIDE(memsc_packet_send(pass, fd, packet, (void __user *)peer, peer_size));
}

__bpf_kfunc long memsc_pass_free(long packet)
{
	return INSIDE(memsc_packet_free(pass, packet));
}

__bpf_kfunc_end_defs();

/* clang-format off */
BTF_KFUNCS_START(kfunc_ids)
BTF_ID_FLAGS(func, memsc_pass_begin, KF_SLEEPABLE | KF_RET_NULL)
BTF_ID_FLAGS(func, memsc_pass_view, KF_SLEEPABLE | KF_RET_NULL)
BTF_ID_FLAGS(func, memsc_pass_loop, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_opaque, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_call, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_copy, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_restart, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_allocate, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_receive, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_size, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_read, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_write, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_trim, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_resize, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_send, KF_SLEEPABLE)
BTF_ID_FLAGS(func, memsc_pass_free, KF_SLEEPABLE)
BTF_KFUNCS_END(kfunc_ids)

static const struct btf_kfunc_id_set kfuncs = {
	.owner = THIS_MODULE,
	.set = &kfunc_ids,
	.filter = memsc_admit_load,
};
/* clang-format on */

/* Without BTF, registering would seem to succeed. */
int __init memsc_kfuncs_register(void)
{
	struct btf *btf;

	memsc_loop_kfunc = kernel_function(bpf_find_btf_id)("memsc_pass_loop", BTF_KIND_FUNC, &btf);
	if (memsc_loop_kfunc <= 0) {
		pr_err("this module has lost its BTF; do not strip it\n");
		return -ENOENT;
	}
	kernel_function(btf_put)(btf);
	return register_btf_kfunc_id_set(BPF_PROG_TYPE_SYSCALL, &kfuncs);
}
