// SPDX-License-Identifier: GPL-2.0
/* memsc: exception-less system calls. docs/architecture.md has the map of this directory. */
#include <linux/module.h>
#include <linux/preempt.h>

#include "call/seccomp.h"
#include "compat/symbols.h"
#include "core/bandwidth.h"
#include "core/cores.h"
#include "core/headroom.h"
#include "device/device.h"
#include "device/exit.h"
#include "device/handlers.h"
#include "device/trigger.h"
#include "memsc_version.h"
#include "meter/charge.h"
#include "pool/worker.h"
#include "ring/registry.h"
#include "sends/hooks.h"
#include "sends/sender.h"
#include "stream/programs.h"
#include "workers/scanner.h"

static int __init memsc_init(void)
{
	int error = memsc_symbols_init() ?: memsc_charges_init();

	if (error)
		return error;
	memsc_seccomp_init();
	memsc_bandwidth_init();
	memsc_headroom_init();
	memsc_cores_init();
	memsc_programs_init();
	memsc_registry_init();
	error = memsc_rings_init();
	if (error)
		return error;
	error = memsc_outboxes_init();
	if (error)
		goto rings;
	memsc_senders_init();
	error = memsc_scanners_start();
	if (error)
		goto outboxes;
	error = memsc_exit_hook();
	if (error)
		goto scanners;
	error = memsc_handlers_hook();
	if (error)
		goto exit_hook;
	error = memsc_hooks_init();
	if (error)
		goto handlers;
	error = memsc_workers_init();
	if (error)
		goto hooks;
	preempt_notifier_inc();
	error = memsc_device_register();
	if (error)
		goto workers;
	pr_info("dedicated cores: %*pbl\n", cpumask_pr_args(&memsc_cores));
	return 0;

workers:
	preempt_notifier_dec();
	memsc_workers_exit();
hooks:
	memsc_hooks_exit();
handlers:
	memsc_handlers_unhook();
exit_hook:
	memsc_exit_unhook();
scanners:
	memsc_scanners_stop();
outboxes:
	memsc_outboxes_exit();
rings:
	memsc_rings_exit();
	return error;
}

/* Descriptors, mappings, workers and hooked sockets each hold the module, so none is left. */
static void __exit memsc_exit(void)
{
	memsc_device_unregister();
	memsc_workers_exit();
	preempt_notifier_dec();
	memsc_handlers_unhook();
	memsc_exit_unhook();
	memsc_trigger_exit();
	memsc_hooks_exit();
	memsc_outboxes_exit();
	memsc_scanners_stop();
	memsc_rings_exit();
}

module_init(memsc_init);
module_exit(memsc_exit);

MODULE_DESCRIPTION("Exception-less system calls");
MODULE_LICENSE("GPL");
MODULE_VERSION(MEMSC_VERSION);
