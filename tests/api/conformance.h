/* SPDX-License-Identifier: MIT */
/*
 * The fixture that runs each case once for each backend, in an empty directory. "bounced" is the
 * module under a seccomp filter that makes it hand back every call. The
 * host's sanitized builds define WITHOUT_MODULE.
 */
#ifndef CONFORMANCE_H
#define CONFORMANCE_H

#include "filter.h"
#include "support.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

/* clang-format off */
FIXTURE(api) {
	char directory[32];
	struct channel pipe;
	char buffer[64];
};

FIXTURE_VARIANT(api) {
	enum memsc_backend backend;
	bool bounces;
};

#ifndef WITHOUT_MODULE
FIXTURE_VARIANT_ADD(api, kmod) { MEMSC_BACKEND_KMOD, false };
FIXTURE_VARIANT_ADD(api, bounced) { MEMSC_BACKEND_KMOD, true };
#endif
FIXTURE_VARIANT_ADD(api, thread) { MEMSC_BACKEND_THREAD, false };
FIXTURE_VARIANT_ADD(api, trap) { MEMSC_BACKEND_TRAP, false };
/* clang-format on */

static inline bool on_module(const FIXTURE_VARIANT(api) * variant)
{
	return variant->backend == MEMSC_BACKEND_KMOD && !variant->bounces;
}

FIXTURE_SETUP(api)
{
	strcpy(self->directory, "/tmp/memsc-api-XXXXXX");
	ASSERT_TRUE(mkdtemp(self->directory) != NULL);
	ASSERT_EQ(0, chdir(self->directory));
	self->pipe = make_pipe();
	if (variant->bounces)
		bounce_everything();
	setenv("MEMSC_BACKEND", memsc_backend_name(variant->backend), 1);
	ASSERT_EQ(0, memsc_register());
	ASSERT_EQ((int)variant->backend, memsc_get_backend());
}

static inline int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
	return remove(path);
}

/* Plain traps would pass every case, so this checks who made the calls. */
FIXTURE_TEARDOWN(api)
{
	if (variant->bounces || variant->backend == MEMSC_BACKEND_TRAP) {
		EXPECT_EQ(0UL, counters().served);
	} else {
		EXPECT_EQ(0UL, counters().trapped);
	}
	memsc_unregister();
	nftw(self->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
#ifdef __SANITIZE_ADDRESS__
	/* The harness leaves through _exit(), which skips this check. */
	EXPECT_EQ(0, __lsan_do_recoverable_leak_check());
#endif
}

#endif
