# SPDX-License-Identifier: MIT
"""When --sends auto defers, in the lock-step guest, where that does not depend on the host."""

from vm_case import Case

SENDS = 20000


class Auto(Case):
    time_limit = 900

    def test_a_saturated_sender_defers_by_default_and_no_other(self):
        script = f"""
            cd $MEMSC_BUILD/tests/programs
            for build in glibc musl-stock musl-static; do
                memsc run --cpus 0 $build/send_load tcp {SENDS} 0
            done
            for method in rewrite interpose; do
                MEMSC_PRELOAD=$method memsc run --cpus 0 glibc/send_load tcp {SENDS} 0
            done
            memsc run --cpus 0 --sends direct glibc/send_load tcp {SENDS // 4} 0
            memsc run --cpus 0 glibc/send_load udp {SENDS // 4} 0
            memsc run --cpus 0 glibc/send_load tcp {SENDS // 4} 20
        """
        lines = self.output("--lockstep", "--smp=2", "--timeout=800", script=script)
        self.assertEqual(lines[5:], ["0 unmapped"] * 3)
        for line in lines[:5]:
            self.assertGreater(int(line.split()[0]), SENDS / 2, lines)
