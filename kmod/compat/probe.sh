# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# usage: sh probe.sh KERNEL-SOURCE
#
# Prints -DCOMPAT_HAS_NAME=0 or 1 for each interface that differs between kernels. Distributions
# backport interfaces, so a kernel's version does not tell. Kbuild runs this, also under DKMS.
set -eu
cd "$1/include"

# probe NAME HEADER PATTERN. The pattern is matched with each run of white space as one space.
probe() {
	if [ -f "$2" ] && tr -s '[:space:]' ' ' <"$2" | grep -Eq -- "$3"; then
		echo "-DCOMPAT_HAS_$1=1"
	else
		echo "-DCOMPAT_HAS_$1=0"
	fi
}

probe CPUSET_CPU_IS_ISOLATED linux/cpuset.h '\<cpuset_cpu_is_isolated\('
probe DEQUEUE_SIGNAL_TASK linux/sched/signal.h '\<dequeue_signal\(struct task_struct'
probe DO_ACCEPT_ARG linux/socket.h '\<do_accept\([^)]*struct proto_accept_arg'
probe EVENTFD_SIGNAL_COUNT linux/eventfd.h '\<eventfd_signal\(struct eventfd_ctx \*\w*,'
probe EXIT_GROUP_DEAD trace/events/sched.h '\<sched_process_exit, TP_PROTO\([^)]*group_dead'
probe FILELOCK_H linux/filelock.h 'struct file_lock \{'
probe FILE_LOCK_CORE linux/filelock.h 'struct file_lock_core \{'
probe HRTIMER_SETUP linux/hrtimer.h '\<hrtimer_setup\(struct'
probe PROTO_ACCEPT_ARG linux/net.h '\(\*accept\) ?\([^)]*struct proto_accept_arg'
probe SENDPAGE linux/net.h '\(\*sendpage\)'
probe SOCKADDR_UNSIZED linux/net.h '\(\*connect\) ?\([^)]*struct sockaddr_unsized'
probe STRINGIFIED_NAMESPACE linux/export.h '__stringify\(DEFAULT_SYMBOL_NAMESPACE'
probe TASK_IS_RUNNABLE linux/sched.h '\<task_is_runnable\(struct'
probe VM_FLAGS_MOD linux/mm.h '\<vm_flags_mod\(struct'
probe ZAP_SPECIAL_VMA_RANGE linux/mm.h '\<zap_special_vma_range\(struct'
