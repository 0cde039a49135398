# SPDX-License-Identifier: MIT
"""git, which names everything it stores after its contents."""

from harness import AUTO, COUNTED, NATIVE, USR, Case

SCRIPT = f"""set -e
export HOME="$PWD" GIT_CONFIG_NOSYSTEM=1 GIT_EXEC_PATH={USR}/lib/git-core
export GIT_TEMPLATE_DIR={USR}/share/git-core/templates
export GIT_AUTHOR_DATE='1000000000 +0000' GIT_COMMITTER_DATE='1000000000 +0000'
git config --global user.name test
git config --global user.email test@example.invalid

git init -q -b main first
cd first
cp -R /usr/include/linux .
git add .
git commit -qm import
git switch -qc topic
sed -i 's/__u32/uint32_t/' linux/[a-f]*.h
git commit -qam edit
git switch -q main
git mv linux/netfilter filters
git commit -qm move
git merge -q --no-edit topic
git gc -q

cd ..
git clone -q "file://$PWD/first" second
cd second
git fsck --full --strict
git status --short
git log --format='%H %T %s' --shortstat
git grep -c uint32_t | sha256sum
git archive HEAD | sha256sum
diff -r -x .git . ../first
"""


class Git(Case):
    def test_a_history_comes_out_the_same(self):
        def history(launcher):
            return self.launch(launcher, ["sh", "-c", SCRIPT], self.scratch(), forwarded=20_000)

        status, native = history(NATIVE)
        self.assertEqual(status, 0, native)
        self.assertIn("Merge branch 'topic'", native)
        for launcher in COUNTED, AUTO:
            self.assertEqual(history(launcher), (0, native))
