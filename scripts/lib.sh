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
# For what is slow to make and is the same for every clone.
# shellcheck disable=SC2034
cache=${XDG_CACHE_HOME:-$HOME/.cache}/prefetch_scan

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

# Prints the address of the Debian mirror that this machine's apt uses.
debian_mirror() {
	# shellcheck disable=SC2016 # a field of apt's
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p | grep . ||
		die "apt knows no Debian mirror; this needs Debian, after apt-get update"
}

# debian_suite MAJOR: the release of Debian in which we run that PostgreSQL.
debian_suite() {
	case $1 in
	17) echo trixie ;;
	18 | 19) echo forky ;;
	*) die "the version of PostgreSQL must be 17, 18 or 19, not \"$1\"" ;;
	esac
}

# bootstrap_debian SUITE TARGET OPTION...: mmdebstrap, with no manuals.
bootstrap_debian() {
	local mirror
	((EUID == 0)) || die "making a Debian root needs root"
	command -v mmdebstrap >/dev/null || die "install mmdebstrap, which is needed to make a Debian root"
	mirror=$(debian_mirror)
	# A mirror may lag, so its age is not checked; its signatures are.
	quietly mmdebstrap --variant=apt --dpkgopt=force-unsafe-io \
		--dpkgopt='path-exclude=/usr/share/man/*' "${@:3}" \
		"$1" "$2" "deb [check-valid-until=no] $mirror $1 main"
}
