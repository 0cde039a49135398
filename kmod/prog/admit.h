/* SPDX-License-Identifier: GPL-2.0 */
/* Which BPF programs the module works for. */
#ifndef MEMSC_PROG_ADMIT_H
#define MEMSC_PROG_ADMIT_H

#include <linux/bpf.h>

/* The BTF id of memsc_pass_loop(). */
extern s32 memsc_loop_kfunc;

int memsc_admit_load(const struct bpf_prog *prog, u32 kfunc_id);
bool memsc_admit_open(const struct bpf_prog *prog);

#endif
