// SPDX-License-Identifier: GPL-2.0
/* What memsc_prog uses of this module. Kbuild puts it all in the namespace MEMSC. */
#include "call/seccomp.h"
#include "core/cores.h"
#include "core/trace.h"
#include "pool/dispatch.h"
#include "ring/stats.h"
#include "stream/complete.h"
#include "stream/job.h"
#include "stream/programs.h"

EXPORT_SYMBOL_GPL(__memsc_cores_quiesce);
EXPORT_SYMBOL_GPL(memsc_audit_rules);
EXPORT_SYMBOL_GPL(memsc_allow_sleep);
EXPORT_SYMBOL_GPL(memsc_call_check_context);
EXPORT_SYMBOL_GPL(memsc_call_check_own);
EXPORT_SYMBOL_GPL(memsc_call_command_allowed);
EXPORT_SYMBOL_GPL(memsc_call_exit_work);
EXPORT_SYMBOL_GPL(memsc_call_open);
EXPORT_SYMBOL_GPL(memsc_call_resume_work);
EXPORT_SYMBOL_GPL(memsc_call_traits);
EXPORT_SYMBOL_GPL(memsc_call_would_block);
EXPORT_SYMBOL_GPL(memsc_complete_count);
EXPORT_SYMBOL_GPL(memsc_context_barred);
EXPORT_SYMBOL_GPL(memsc_enabled);
EXPORT_SYMBOL_GPL(memsc_file_get_polled);
EXPORT_SYMBOL_GPL(memsc_file_learn);
EXPORT_SYMBOL_GPL(memsc_forbid_sleep);
EXPORT_SYMBOL_GPL(memsc_job_wait);
EXPORT_SYMBOL_GPL(memsc_job_yield);
EXPORT_SYMBOL_GPL(memsc_open_may_block);
EXPORT_SYMBOL_GPL(memsc_path_leads_to_worker);
EXPORT_SYMBOL_GPL(memsc_path_look_back);
EXPORT_SYMBOL_GPL(memsc_path_names_thread_self);
EXPORT_SYMBOL_GPL(memsc_poll_set_close);
EXPORT_SYMBOL_GPL(memsc_poll_set_open);
EXPORT_SYMBOL_GPL(memsc_programs_off);
EXPORT_SYMBOL_GPL(memsc_programs_provide);
EXPORT_SYMBOL_GPL(memsc_quota_raise);
EXPORT_SYMBOL_GPL(memsc_quota_refund);
EXPORT_SYMBOL_GPL(memsc_seccomp_allows);
EXPORT_SYMBOL_GPL(memsc_stats_bounce);
EXPORT_SYMBOL_GPL(memsc_traced);
EXPORT_SYMBOL_GPL(memsc_worker_add_spare);
EXPORT_SYMBOL_GPL(memsc_worker_do_pending_work);
EXPORT_PER_CPU_SYMBOL_GPL(memsc_quiescent_at);

EXPORT_TRACEPOINT_SYMBOL_GPL(memsc_bounce);
EXPORT_TRACEPOINT_SYMBOL_GPL(memsc_call);

EXPORT_STATIC_CALL_GPL(memsc_bpf_find_btf_id);
EXPORT_STATIC_CALL_GPL(memsc_btf_put);
EXPORT_STATIC_CALL_GPL(memsc_security_socket_recvmsg);
EXPORT_STATIC_CALL_GPL(memsc_security_socket_sendmsg);
EXPORT_STATIC_CALL_GPL(memsc_x64_sys_call);
EXPORT_SYMBOL_GPL(memsc_call_table);
