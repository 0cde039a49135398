/* SPDX-License-Identifier: GPL-2.0 */
/*
 * FUNCTION(name, type, needed[, later name]), included once for each use. A function that the
 * kernel's configuration leaves out must not be called. The type is the kernel's own declaration,
 * unless no header has one under the same name on every kernel.
 */
FUNCTION(x64_sys_call, long(const struct pt_regs *, unsigned int), IS_ENABLED(CONFIG_X86));
FUNCTION(create_io_thread, create_io_thread, true);
FUNCTION(wake_up_new_task, wake_up_new_task, true);
FUNCTION(__set_task_comm, __set_task_comm, true);
FUNCTION(wake_up_state, wake_up_state, true);
FUNCTION(get_signal, get_signal, true);
FUNCTION(do_exit, do_exit, true);
FUNCTION(put_task_struct_rcu_user, put_task_struct_rcu_user, true);
FUNCTION(task_work_run, task_work_run, true);
FUNCTION(idle_cpu, idle_cpu, true);
FUNCTION(rcu_momentary_dyntick_idle, void(void), true, rcu_momentary_eqs);
FUNCTION(inc_rlimit_ucounts, inc_rlimit_ucounts, true);
FUNCTION(dec_rlimit_ucounts, dec_rlimit_ucounts, true);
FUNCTION(vfs_read, vfs_read, true);
FUNCTION(vfs_write, vfs_write, true);
FUNCTION(do_accept, do_accept, true);
FUNCTION(move_addr_to_kernel, move_addr_to_kernel, true);
FUNCTION(__copy_msghdr, __copy_msghdr, true);
FUNCTION(__sys_connect_file, __sys_connect_file, true);
FUNCTION(__sys_sendmsg_sock, __sys_sendmsg_sock, true);
FUNCTION(__sys_recvmsg_sock, __sys_recvmsg_sock, true);
FUNCTION(proc_flush_pid, proc_flush_pid, IS_ENABLED(CONFIG_PROC_FS));
FUNCTION(ptrace_may_access, ptrace_may_access, true);
FUNCTION(bpf_get_btf_vmlinux, bpf_get_btf_vmlinux, IS_ENABLED(CONFIG_DEBUG_INFO_BTF));
FUNCTION(btf_find_by_name_kind, btf_find_by_name_kind, IS_ENABLED(CONFIG_DEBUG_INFO_BTF));
FUNCTION(btf_type_by_id, btf_type_by_id, IS_ENABLED(CONFIG_DEBUG_INFO_BTF));
FUNCTION(btf_name_by_offset, btf_name_by_offset, IS_ENABLED(CONFIG_DEBUG_INFO_BTF));
FUNCTION(cpuset_cpus_allowed, cpuset_cpus_allowed, IS_ENABLED(CONFIG_CPUSETS));
FUNCTION(cpuset_cpu_is_isolated, bool(int), COMPAT_CPUSETS_KEEP_ISOLATED_CPUS);
FUNCTION(mem_cgroup_handle_over_high, mem_cgroup_handle_over_high, IS_ENABLED(CONFIG_MEMCG),
	 __mem_cgroup_handle_over_high);
FUNCTION(blkcg_maybe_throttle_current, blkcg_maybe_throttle_current, IS_ENABLED(CONFIG_BLK_CGROUP));
#ifdef CONFIG_NUMA
FUNCTION(__mpol_equal, __mpol_equal, true);
#else
FUNCTION(__mpol_equal, mpol_equal, false);
#endif
FUNCTION(migrate_task_to, int(struct task_struct *, int), IS_ENABLED(CONFIG_NUMA_BALANCING));
#ifdef CONFIG_MEMSC_PROGRAMS
FUNCTION(bpf_find_btf_id, bpf_find_btf_id, true);
FUNCTION(btf_put, btf_put, true);
#endif
FUNCTION(security_socket_recvmsg, security_socket_recvmsg,
	 IS_ENABLED(CONFIG_MEMSC_PROGRAMS) && IS_ENABLED(CONFIG_SECURITY_NETWORK));
FUNCTION(security_socket_sendmsg, security_socket_sendmsg, IS_ENABLED(CONFIG_SECURITY_NETWORK));
FUNCTION(security_file_permission, security_file_permission, IS_ENABLED(CONFIG_SECURITY));
FUNCTION(perf_event_get, perf_event_get, IS_ENABLED(CONFIG_PERF_EVENTS));
#ifdef CONFIG_PERF_EVENTS
FUNCTION(security_perf_event_read, security_perf_event_read, IS_ENABLED(CONFIG_SECURITY));
#endif
FUNCTION(shmem_kernel_file_setup, shmem_kernel_file_setup, true);
FUNCTION(task_work_add, task_work_add, true);
FUNCTION(tcp_sendmsg_locked, tcp_sendmsg_locked, true);
FUNCTION(sk_forced_mem_schedule, sk_forced_mem_schedule, true);
#ifdef CONFIG_CGROUPS
FUNCTION(__cgroup_account_cputime, __cgroup_account_cputime, true);
FUNCTION(__cgroup_account_cputime_field, __cgroup_account_cputime_field, true);
#endif

#undef FUNCTION
