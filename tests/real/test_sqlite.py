# SPDX-License-Identifier: MIT
"""sqlite3, whose writers exclude each other with POSIX locks."""

from harness import AUTO, COUNTED, NATIVE, Case

WRITERS = 4
ROWS = 150

# A lost update, from a lock that did not hold, leaves the counter short.
TRANSACTION = """BEGIN IMMEDIATE;
UPDATE counter SET n = n + 1;
INSERT INTO log SELECT n, randomblob(3000) FROM counter;
COMMIT;
"""
SCRIPT = """set -e
sqlite3 db 'PRAGMA journal_mode = {journal}' 'CREATE TABLE log(n INTEGER PRIMARY KEY, data)' \
    'CREATE TABLE counter AS SELECT 0 AS n'
seq {writers} | xargs -P0 -I@ sqlite3 -bail db '.timeout 600000' '.read transactions'
sqlite3 db 'PRAGMA integrity_check' 'SELECT count(*), max(n), sum(length(data)) FROM log'
"""


class Sqlite(Case):
    def write_concurrently(self, journal):
        rows = WRITERS * ROWS
        command = ["sh", "-c", SCRIPT.format(journal=journal, writers=WRITERS)]
        for launcher in NATIVE, COUNTED, AUTO:
            directory = self.scratch()
            (directory / "transactions").write_text(TRANSACTION * ROWS)
            result = self.launch(launcher, command, directory, forwarded=10 * rows)
            self.assertEqual(result, (0, f"{journal}\nok\n{rows}|{rows}|{3000 * rows}\n"))

    def test_writers_with_a_rollback_journal(self):
        self.write_concurrently("delete")

    def test_writers_with_a_write_ahead_log(self):
        self.write_concurrently("wal")
