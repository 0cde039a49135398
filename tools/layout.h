/* SPDX-License-Identifier: MIT */
/* Where memsc's files are. They are found from the executable, so the tree may be moved. */
#ifndef MEMSC_TOOLS_LAYOUT_H
#define MEMSC_TOOLS_LAYOUT_H

#define LAYOUT_COMMAND "bin/memsc"
#define LAYOUT_BENCH "libexec/memsc-bench"
#define LAYOUT_BENCH_PROGRAM(name) LAYOUT_BENCH "-" name
#define LAYOUT_BUSYBOX "busybox/busybox"
#define LAYOUT_DOMAIN "libexec/memsc-domain"
#define LAYOUT_DOMAIN_CLIENT "lib/libmemsc-domain.so"
#define LAYOUT_HEADERS "include"
#define LAYOUT_INSPECT "libexec/memsc-inspect"
#define LAYOUT_MUSL_LOADER "musl/lib/libc.so"
#define LAYOUT_PLANNER "bin/memsc-plan"
#define LAYOUT_PLANS "lib/memsc"
#define LAYOUT_PRELOAD "lib/libmemsc-preload.so"
#define LAYOUT_PROG "libexec/memsc-prog"
#define LAYOUT_PROGRAM(name) "programs/" name ".bpf.o"
#define LAYOUT_TRIAL "libexec/memsc-trial"
#define LAYOUT_TRIAL_MUSL "libexec/memsc-trial-musl"

/* The absolute path of one of the above, which need not exist, in memory from malloc(). */
char *layout_path(const char *file);

#endif
