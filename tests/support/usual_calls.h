/* SPDX-License-Identifier: MIT */
/* A part of both Docker's default seccomp profile and systemd's @system-service. */
#ifndef USUAL_CALLS_H
#define USUAL_CALLS_H

#include <sys/syscall.h>

/* clang-format off */
static const int usual_calls[] = {
	SYS_accept, SYS_bind, SYS_brk, SYS_chdir, SYS_clock_gettime, SYS_clock_nanosleep,
	SYS_clone, SYS_clone3, SYS_close, SYS_close_range, SYS_connect, SYS_dup, SYS_dup3,
	SYS_eventfd2, SYS_execve, SYS_exit, SYS_exit_group, SYS_faccessat, SYS_faccessat2,
	SYS_fadvise64, SYS_fchmod, SYS_fchmodat, SYS_fcntl, SYS_fstat, SYS_fstatfs, SYS_ftruncate,
	SYS_futex, SYS_getcwd, SYS_getdents64, SYS_getegid, SYS_geteuid, SYS_getgid, SYS_getpgid,
	SYS_getpid, SYS_getppid, SYS_getrandom, SYS_getsockname, SYS_getsockopt, SYS_gettid,
	SYS_getuid, SYS_getxattr, SYS_ioctl, SYS_kill, SYS_listen, SYS_lseek, SYS_madvise,
	SYS_memfd_create, SYS_mkdirat, SYS_mmap, SYS_mprotect, SYS_msync, SYS_munmap,
	SYS_nanosleep, SYS_newfstatat, SYS_openat, SYS_pipe2, SYS_ppoll, SYS_prctl, SYS_pread64,
	SYS_prlimit64, SYS_pwrite64, SYS_read, SYS_readlinkat, SYS_readv, SYS_restart_syscall,
	SYS_rseq, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigtimedwait,
	SYS_sched_getaffinity, SYS_sched_yield, SYS_sendmsg, SYS_sendto, SYS_set_robust_list,
	SYS_set_tid_address, SYS_setsockopt, SYS_socket, SYS_statfs, SYS_statx, SYS_tgkill,
	SYS_uname, SYS_unlinkat, SYS_wait4, SYS_waitid, SYS_write, SYS_writev,
	SYS_shmat, SYS_shmctl, SYS_shmget,
#ifdef __x86_64__
	SYS_access, SYS_arch_prctl, SYS_chmod, SYS_dup2, SYS_fork, SYS_getpgrp, SYS_lstat,
	SYS_mkdir, SYS_open, SYS_poll, SYS_readlink, SYS_rmdir, SYS_stat, SYS_unlink,
#endif
};
/* clang-format on */

#endif
