# SPDX-License-Identifier: MIT
"""What the usual guest, with two ordinary CPUs, cannot show."""

from command import BUILD
from vm_case import Case


class Placement(Case):
    def test_workers_without_a_dedicated_core_may_use_the_whole_cpuset(self):
        script = """
            cd /sys/fs/cgroup; echo +cpuset >cgroup.subtree_control
            mkdir two; echo 0-1 >two/cpuset.cpus; echo 0 >two/cgroup.procs
            taskset 1 memsc run --policy always -- \
                sh -c 'read -r _ </etc/passwd; grep -h Cpus_allowed_list /proc/$$/task/*/status; :'
        """
        owner, *workers = (line.split()[1] for line in self.output("--smp=3", script=script))
        self.assertEqual((owner, set(workers)), ("0", {"0-1"}))

    def test_by_default_only_threads_on_isolated_cpus_are_forwarded(self):
        script = """
            cd $MEMSC_BUILD/tests/programs
            for scenario in stays_unconfined moves_itself is_moved_by_a_sibling; do
                memsc run glibc/policy $scenario 1 0
                musl-static/policy $scenario 1 0
            done
            library=$MEMSC_BUILD/lib/libmemsc-preload.so
            LD_PRELOAD=$library taskset -c 1 glibc/policy starts_confined 1 0
            memsc run printenv MEMSC_ISOLATED_CPUS
        """
        self.assertEqual(self.output("--smp=3", "--append=isolcpus=1,2", script=script), ["1-2"])

    def test_tickless_cpus_and_cpuset_partitions_are_isolated_too(self):
        script = """
            memsc run printenv MEMSC_ISOLATED_CPUS
            cd /sys/fs/cgroup; echo +cpuset >cgroup.subtree_control
            mkdir quiet; echo 2 >quiet/cpuset.cpus; echo isolated >quiet/cpuset.cpus.partition
            memsc run printenv MEMSC_ISOLATED_CPUS
            memsc run --cpus 1 $MEMSC_BUILD/tests/programs/glibc/policy starts_confined 1 0
        """
        self.assertEqual(
            self.output("--smp=4", "--append=nohz_full=1", script=script), ["1", "1-2"]
        )

    def test_a_ring_gets_a_core_on_its_owners_node(self):
        script = """
            for cpu in 0 1; do
                taskset -c $cpu memsc run --policy always -- sh -c 'read -r _ </etc/passwd
                    for task in /proc/$$/task/*; do read -r name <$task/comm; done; echo $name'
            done
        """
        options = "--smp=4", "--numa", "--module-args=cpus=2-3"
        self.assertEqual(self.output(*options, script=script), ["memsc-wrk/2", "memsc-wrk/3"])

    def passes(self, program, *options):
        lines = self.output(*options, script=f"{BUILD}/tests/host/{program} 2>&1 || :")
        self.assertRegex("\n".join(lines), r"# PASSED: ([1-9]\d*) / \1 tests passed")

    def test_rings_keep_off_their_owners_cores_and_isolated_owners_keep_polling(self):
        self.passes("placement", "--smp=5", "--append=isolcpus=2-4")

    def test_polling_on_a_tickless_core_holds_up_no_grace_period(self):
        self.passes("tickless", "--append=nohz_full=1")
