# SPDX-License-Identifier: MIT
"""Node, whose JavaScript engine allocates a protection key."""

import http.client
import re
from pathlib import Path

from harness import ALWAYS, HOST, INTERPOSED, PORT, PREPARED, Case

REQUESTS = 400
# The module makes the engine put its key on some memory.
SERVER = f"""
new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(
    '0061736d01000000010401600000030201000a040102000b', 'hex')));
process.on('SIGTERM', () => process.exit(0));
require('http').createServer((request, response) => response.end(request.url))
    .listen({PORT}, '{HOST}');
"""
# Debian's Node looks for its own scripts in /usr.
LAYERS = f"{(PREPARED / 'nodejs/usr').resolve()}:/usr"
# bench/harness/namespaces.c says why this drops CAP_FOWNER.
OVERLAY = f"setpriv --bounding-set -fowner mount -t overlay overlay -o lowerdir={LAYERS} /usr"
NODE = ["unshare", "--mount", "sh", "-c", f'{OVERLAY} && exec node "$@"', "sh"]
NODE += ["--wasm-memory-protection-keys"]


class Node(Case):
    def test_its_calls_are_forwarded_in_spite_of_its_protection_key(self):
        for launcher in ALWAYS, INTERPOSED:
            with self.server(launcher, [*NODE, "-e", SERVER]) as pid:
                keys = re.findall(r"ProtectionKey: +(\d+)", Path(f"/proc/{pid}/smaps").read_text())
                self.assertNotEqual(set(keys), {"0"})
                connection = http.client.HTTPConnection(HOST, PORT)
                self.addCleanup(connection.close)
                with self.forwarding(launcher, [pid], due=2 * REQUESTS):
                    for number in range(REQUESTS):
                        connection.request("GET", f"/{number}")
                        self.assertEqual(connection.getresponse().read(), b"/%d" % number)
