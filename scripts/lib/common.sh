# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Shared by the shell scripts: error reporting and the download cache.

CACHE=$(realpath -m -- "${MEMSC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/memsc}")

note() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	note "$@"
	exit 1
}

usage_error() {
	note "$* (see --help)"
	exit 2
}

# The code name of this machine's distribution, such as bookworm.
host_release() {
	sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# Runs a command, and shows its output only if it fails.
quietly() {
	local output

	output=$("$@" 2>&1) && return
	printf '%s\n' "$output" >&2
	die "failed: $*"
}

# cached NAME COMMAND...: makes sure that $CACHE/NAME exists.
#
# COMMAND runs in a scratch directory and fills its subdirectory "out". That is
# renamed into place at the end, so an entry is either complete or absent.
cached() {
	local entry=$CACHE/$1
	shift

	[[ -d $entry ]] && return
	[[ $CACHE != *[[:space:]]* ]] ||
		die "the path of the cache, '$CACHE', contains a space; set MEMSC_CACHE to one without"
	mkdir -p "$CACHE"
	(
		flock 9
		[[ -d $entry ]] && exit
		rm -rf "$entry.partial"
		mkdir -p "$entry.partial/out"
		cd "$entry.partial" || exit
		"$@"
		mv -T "$entry.partial/out" "$entry"
		rm -rf "$entry.partial"
	) 9>"$entry.lock"
}

# fingerprint FILE...: names a cache entry after the compiler and its inputs.
fingerprint() {
	gcc --version | cat - "$@" | sha256sum | cut -c1-12
}

# Runs make on someone else's Makefile, without our command line's variables.
foreign_make() {
	MAKEFLAGS='' make -s --no-print-directory "$@"
}

# The cache entry with the virtual environment of scripts/requirements.txt.
python_tools_entry() {
	echo "python-tools-$(fingerprint "${BASH_SOURCE[0]%/*}/../requirements.txt")"
}
