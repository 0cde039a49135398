/* SPDX-License-Identifier: MIT */
/*
 * Runs each case with the program in the kernel and in user space, and by each way to start it. A
 * test that defines KERNEL_ONLY has the first two variants, and the host's builds the last two.
 */
#ifndef PROG_FIXTURE_H
#define PROG_FIXTURE_H

#include <memsc_prog.h>

#include "../api/filter.h"
#include "script/load.h"
#include "script/script.h"

#define NOBODY 65534

/* clang-format off */
FIXTURE(prog) {
	struct memsc_prog *prog;
	struct script *area;
	bool posts;
	bool changes_place; /* the case expects passes both in the kernel and in user space */
	struct channel pipe;
};

FIXTURE_VARIANT(prog) {
	bool in_kernel;
	enum memsc_backend backend; /* of the ring; with none, a run is a trap */
};

#ifndef WITHOUT_MODULE
FIXTURE_VARIANT_ADD(prog, kernel_trap) { true, MEMSC_BACKEND_AUTO };
FIXTURE_VARIANT_ADD(prog, kernel_ring) { true, MEMSC_BACKEND_KMOD };
#endif
#if !defined(WITHOUT_MODULE) && !defined(KERNEL_ONLY)
FIXTURE_VARIANT_ADD(prog, kernel_helper) { true, MEMSC_BACKEND_TRAP };
FIXTURE_VARIANT_ADD(prog, user_bounced) { false, MEMSC_BACKEND_KMOD };
#endif
#ifndef KERNEL_ONLY
FIXTURE_VARIANT_ADD(prog, user_call) { false, MEMSC_BACKEND_AUTO };
FIXTURE_VARIANT_ADD(prog, user_helper) { false, MEMSC_BACKEND_THREAD };
#endif
/* clang-format on */

#ifndef WITHOUT_MODULE
static __attribute__((constructor)) void load(void)
{
	load_script("script");
}
#endif

static inline struct memsc_prog_counters passes(struct memsc_prog *prog)
{
	struct memsc_prog_counters values;

	MUST(memsc_prog_get_counters(prog, &values));
	return values;
}

FIXTURE_SETUP(prog)
{
	self->posts = variant->backend != MEMSC_BACKEND_AUTO;
	self->pipe = make_pipe();
	setenv("MEMSC_BACKEND", memsc_backend_name(variant->backend), 1);
	ASSERT_EQ(0, memsc_prog_open(&self->prog, variant->in_kernel ? "script" : NULL,
				     &script_program));
	ASSERT_EQ(variant->in_kernel, !memsc_prog_fallback_reason(self->prog));
	self->area = memsc_prog_area(self->prog);
}

/* The fallback would pass every case, so this checks who made the passes. */
FIXTURE_TEARDOWN(prog)
{
	struct memsc_prog_counters made = passes(self->prog);

	if (!self->changes_place) {
		EXPECT_EQ(0UL, variant->in_kernel ? made.user_passes : made.kernel_passes);
	}
	if (!self->changes_place && variant->in_kernel && variant->backend == MEMSC_BACKEND_KMOD) {
		EXPECT_EQ(0UL, counters().trapped);
	}
	memsc_unregister();
	EXPECT_EQ(0, memsc_prog_close(self->prog));
}

#define OP(name, ...) ((struct script_op){ .kind = OP_##name, .args = { __VA_ARGS__ } })
#define SYS(name, ...) OP(CALL, SYS_##name, ##__VA_ARGS__)
#define AT(pointer) ((long)(pointer))
#define DATA (self->area->data)
#define RESULT(index) (self->area->ops[index].result)

static inline struct script_op times(long count, struct script_op op)
{
	op.more = count - 1;
	return op;
}

/* Puts ops into the area, and gives their number. */
#define SCRIPT(...)                                             \
	({                                                      \
		const struct script_op ops[] = { __VA_ARGS__ }; \
                                                                \
		memcpy(self->area->ops, ops, sizeof(ops));      \
		(long)ARRAY_SIZE(ops);                          \
	})

static inline long run_with(FIXTURE_DATA(prog) * self, const long *args, unsigned int count)
{
	if (!self->posts)
		return memsc_prog_run(self->prog, args, count);
	return memsc_retval(memsc_add_prog(self->prog, args, count, MEMSC_FOREVER));
}

#define RUN(...) run_with(self, (long[]){ SCRIPT(__VA_ARGS__) }, 1)
#define POST(timeout, ...) memsc_add_prog(self->prog, (long[]){ SCRIPT(__VA_ARGS__) }, 1, timeout)

/* Whether the script has written a byte to the pipe, which is then taken. */
#define TELL SYS(write, self->pipe.out, AT("!"), 1)
#define HEAR() (read(self->pipe.in, (char[1]){ 0 }, 1) == 1)

#endif
