/* SPDX-License-Identifier: MIT */
/* The list of interposed functions, in the macros of symbols.S. */

/* Reading and writing */
cancels __NR_read, read, __read
sends __NR_write, write, __write
cancels __NR_readv, readv
sends __NR_writev, writev
cancels __NR_pread64, pread, pread64
cancels __NR_pwrite64, pwrite, pwrite64
cancels __NR_preadv, "preadv 2.10", "preadv64 2.10"
cancels __NR_pwritev, "pwritev 2.10", "pwritev64 2.10"
cancels __NR_splice, "splice 2.5"
cancels __NR_copy_file_range, "copy_file_range 2.27"
plain __NR_sendfile, sendfile, "sendfile64 2.3"
plain __NR_lseek, lseek, lseek64
serve interpose_checked_read, __NR_read, SYMBOL_CANCELS, "__read_chk 2.4"

/* Files and directories */
cancels __NR_openat, "openat 2.4", "openat64 2.4"
sends __NR_close, close
cancels __NR_fsync, fsync
cancels __NR_fdatasync, fdatasync
plain __NR_flock, flock
plain __NR_ftruncate, ftruncate, ftruncate64
plain __NR_newfstatat, "fstatat 2.33", "fstatat64 2.33"
plain __NR_fstat, "fstat 2.33", "fstat64 2.33"
plain __NR_statx, "statx 2.28"
plain __NR_readlinkat, "readlinkat 2.4"
plain __NR_getxattr, "getxattr 2.3"
plain __NR_lgetxattr, "lgetxattr 2.3"
plain __NR_unlinkat, "unlinkat 2.4"
plain __NR_ioctl, ioctl
serve interpose_fcntl, __NR_fcntl, SYMBOL_CANCELS, fcntl, "fcntl64 2.28"
serve interpose_at_cwd, __NR_openat, SYMBOL_CANCELS, open, open64
serve interpose_stat, __NR_newfstatat, 0, "stat 2.33", "stat64 2.33"
serve interpose_lstat, __NR_newfstatat, 0, "lstat 2.33", "lstat64 2.33"
serve interpose_inner_open, SYMBOL_NO_CALL, 0, fopen, fopen64, opendir, scandir, scandir64

/* arm64 has only the later forms of these calls. */
#ifdef __x86_64__
plain __NR_access, access
plain __NR_readlink, readlink
plain __NR_mkdir, mkdir
plain __NR_rename, rename
plain __NR_unlink, unlink
plain_hook __NR_dup2, dup2
#else
serve interpose_at_cwd, __NR_faccessat, 0, access
serve interpose_at_cwd, __NR_readlinkat, 0, readlink
serve interpose_at_cwd, __NR_mkdirat, 0, mkdir
hook interpose_dup2, __NR_dup3, 0, dup2
#endif

/* Sockets */
cancels __NR_accept, accept
cancels __NR_accept4, "accept4 2.10"
cancels __NR_connect, connect
cancels __NR_recvfrom, recvfrom
sends __NR_sendto, sendto
cancels __NR_recvmsg, recvmsg
sends __NR_sendmsg, sendmsg
cancels __NR_recvmmsg, "recvmmsg 2.12"
cancels __NR_sendmmsg, "sendmmsg 2.14"
plain __NR_socket, socket
plain __NR_shutdown, shutdown
plain __NR_getsockopt, getsockopt
plain __NR_setsockopt, setsockopt
plain __NR_epoll_ctl, "epoll_ctl 2.3.2"
serve interpose_no_address, __NR_recvfrom, SYMBOL_CANCELS, recv
tested SYMBOL_TEST_SENDS, interpose_no_address, __NR_sendto, SYMBOL_CANCELS|SYMBOL_NO_ADDRESS, send

/* What the router must see */
plain_hook __NR_dup3, "dup3 2.9"
plain_hook __NR_close_range, "close_range 2.34"
plain_hook __NR_exit_group, _exit, _Exit
plain_hook __NR_prctl, prctl
plain_hook __NR_capset, capset
plain_hook __NR_chroot, chroot
plain_hook __NR_pivot_root, pivot_root
plain_hook __NR_unshare, "unshare 2.4"
plain_hook __NR_setns, "setns 2.14"
plain_hook __NR_setfsuid, setfsuid
plain_hook __NR_setfsgid, setfsgid
plain_hook __NR_setrlimit, setrlimit, setrlimit64
plain_hook __NR_prlimit64, "prlimit 2.13", "prlimit64 2.13"
hook interpose_closefrom, __NR_close_range, SYMBOL_CLOSES_REST, "closefrom 2.34"
hook interpose_fclose, SYMBOL_NO_CALL, SYMBOL_CLOSES_STREAM, fclose
tested SYMBOL_TEST_BY_NUMBER, interpose_syscall, SYMBOL_ANY_CALL, 0, syscall
hook interpose_identity, __NR_setresuid, 0, setuid, seteuid, setreuid, setresuid
hook interpose_identity, __NR_setresgid, 0, setgid, setegid, setregid, setresgid
hook interpose_identity, __NR_setresgid, 0, setgroups, initgroups
hook none, __NR_sched_setaffinity, 0, "sched_setaffinity 2.3.4"
hook none, __NR_sched_setaffinity, 0, "pthread_setaffinity_np 2.3.4", "pthread_setaffinity_np 2.34"
hook none, SYMBOL_NO_CALL, SYMBOL_LOOKS_UP, dlsym, "dlsym 2.34", dlvsym, "dlvsym 2.34"

/* New programs, which memsc may be unable to serve */
hook none, __NR_execve, 0, execve
hook none, __NR_execveat, 0, "execveat 2.34"
execs SYMBOL_EXEC_PLAIN, 0, execl, execv
execs SYMBOL_EXEC_PLAIN, SYMBOL_SEARCHES, execlp, execvp
execs SYMBOL_EXEC_ENVP, SYMBOL_SEARCHES, "execvpe 2.11"
execs SYMBOL_EXEC_LIST, 0, execle
execs SYMBOL_EXEC_FD, 0, fexecve
execs SYMBOL_EXEC_SHELL, 0, popen, system
execs SYMBOL_EXEC_SPAWN, 0, "posix_spawn 2.15", "pidfd_spawn 2.39"
execs SYMBOL_EXEC_SPAWN, SYMBOL_SEARCHES, "posix_spawnp 2.15", "pidfd_spawnp 2.39"
#ifdef __x86_64__
execs SYMBOL_EXEC_SPAWN, 0, posix_spawn
execs SYMBOL_EXEC_SPAWN, SYMBOL_SEARCHES, posix_spawnp
#endif

/* Signal handlers */
hook handlers_sigaction, __NR_rt_sigaction, 0, sigaction, __sigaction
hook handlers_signal, __NR_rt_sigaction, 0, signal, bsd_signal, ssignal
hook handlers_sysv_signal, __NR_rt_sigaction, 0, sysv_signal, __sysv_signal
hook handlers_sigset, SYMBOL_NO_CALL, 0, sigset
hook handlers_siginterrupt, SYMBOL_NO_CALL, SYMBOL_LAST_CHANCE, siginterrupt

/* Threads. Text is rewritten only while there is one. */
hook interpose_clone, __NR_clone, SYMBOL_CLONES, clone, __clone
hook interpose_new_thread, __NR_clone, SYMBOL_LAST_CHANCE, pthread_create, "pthread_create 2.34"
hook interpose_new_thread, __NR_clone, SYMBOL_LAST_CHANCE, "thrd_create 2.28", "thrd_create 2.34"
hook cancel_thread, SYMBOL_NO_CALL, 0, pthread_cancel, "pthread_cancel 2.34"
last_chance "timer_create 2.3.3", "timer_create 2.34", "mq_notify 2.3.4", "mq_notify 2.34"
last_chance "aio_read 2.34", "aio_read64 2.34", "aio_write 2.34", "aio_write64 2.34"
last_chance "lio_listio 2.34", "lio_listio64 2.34", "getaddrinfo_a 2.34"
