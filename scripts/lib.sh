# shellcheck shell=bash
# What the scripts share.

set -euo pipefail
shopt -s nullglob inherit_errexit

# The account that runs the server must be able to read what root stages.
umask 022

# The builds below are not sub-makes of the make that may have started us.
unset MAKEFLAGS MAKELEVEL MFLAGS

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=$root/.build

note() {
	echo "== $*" >&2
}

die() {
	echo "error: $*" >&2
	exit 1
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) || {
		echo "$output" >&2
		return 1
	}
}

# conda_env NAME PACKAGE...: installs from conda-forge into .build/NAME, once.
conda_env() {
	local prefix=$build/$1
	shift
	[[ -e $prefix/.complete ]] && return
	command -v micromamba >/dev/null || die "install micromamba, which is needed to fetch $*"
	note "Fetching $* from conda-forge into $prefix"
	rm -rf "$prefix"
	quietly micromamba create --yes --prefix "$prefix" \
		--override-channels --channel conda-forge "$@"
	touch "$prefix/.complete"
}

# private_apt DIR ARGUMENT...: apt-get with its lists in DIR.  It needs no root
# and leaves the system's own lists and packages alone.
private_apt() {
	local state=$1
	shift
	mkdir -p "$state/lists/partial"
	quietly apt-get -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" "$@"
}
