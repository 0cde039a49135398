# SPDX-License-Identifier: MIT
"""memsc stat: its counts, who may see them, and when it stops."""

import grp
import json
import subprocess
import unittest

from command import MEMSC, NOBODY, memsc, on_terminal, running

MEMBER = {"user": NOBODY, "group": NOBODY, "extra_groups": [grp.getgrnam("memsc").gr_gid]}
CAT = [MEMSC, "run", "--policy=always", "cat"]
QUICK = "--interval=0.01"


def processes(*arguments, **options):
    result = memsc("stat", "--json", QUICK, *arguments, **options)
    return {process["pid"]: process for process in json.loads(result.stdout)["processes"]}


class Stat(unittest.TestCase):
    def test_the_intervals_add_up_to_the_calls_made(self):
        with running(*CAT) as cat:
            command = [MEMSC, "stat", "--json", QUICK, "--count=0", str(cat.pid)]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as stat:
                reports = (json.loads(line)["processes"] for line in stat.stdout)
                (first,) = next(reports)
                for _ in range(100):
                    cat.stdin.write(b"x")
                    cat.stdout.read(1)
                # Each write is forwarded, and each read is forwarded or finds nothing yet.
                forwarded = posted = 0
                while posted < 199:
                    (last,) = next(reports)
                    forwarded += last["interval"]["forwarded"]
                    posted += last["interval"]["forwarded"]
                    posted += last["interval"]["bounced"].get("would-block", 0)
                cat.stdin.close()
                cat.wait()
                stat.stdout.read()
        self.assertEqual(stat.returncode, 0)
        self.assertIn(posted, range(199, 203))
        self.assertGreaterEqual(forwarded, 99)
        self.assertEqual(forwarded, last["total"]["forwarded"] - first["total"]["forwarded"])
        self.assertEqual((last["command"], last["rings"]), ("cat", 1))

    def test_users_see_only_their_own_processes(self):
        with running(*CAT) as roots, running(*CAT, **MEMBER) as members:
            self.assertEqual(set(processes()), {roots.pid, members.pid})
            self.assertEqual(set(processes(**MEMBER)), {members.pid})
            result = memsc("stat", str(roots.pid), **MEMBER)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("has no ring and defers no sends, or is not yours", result.stderr)

    def test_a_name_stays_text_in_the_table_and_in_json(self):
        script = (
            r"""printf '"\033[2J\303\251\377' >/proc/$$/comm; read -rn1 x; printf $x; read -r"""
        )
        with running(MEMSC, "run", "--policy=always", "bash", "-c", script) as shell:
            self.assertEqual(processes()[shell.pid]["command"], '"?[2Jé?')
            table = memsc("stat", QUICK).stdout
        self.assertRegex(table, rf'\A +PID COMMAND .* BOUNCES/S\n *{shell.pid} "\?\[2Jé\? +- +0 ')
        self.assertIn("\033[1m", on_terminal("stat", QUICK, "--count=1", TERM="xterm"))

    def test_mistakes_are_named(self):
        for argument, status, culprit in [
            ("--interval=nan", 125, "--interval must be from 0.01 to 3600 seconds, not 'nan'"),
            ("--count=-1", 125, "--count must be"),
            ("redis", 125, "PID must be a number"),
            ("99999999", 1, "there is no process 99999999"),
        ]:
            result = memsc("stat", argument)
            self.assertEqual((result.returncode, result.stdout), (status, ""))
            self.assertIn(culprit, result.stderr)
