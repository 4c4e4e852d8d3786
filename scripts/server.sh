# shellcheck shell=bash
# A temporary installation and a private server in it.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

unprivileged() {
	"$root/scripts/unprivileged" "$@"
}

# Stages an installation, which is removed on exit, and puts it on PATH.  $work
# is a folder in it for the server's user, who may be unable to read the clone.
open_stage() {
	STAGE=$(mktemp -d -t prefetch_scan.XXXXXX)
	# The copy mirrors the server's paths, so a plain name could be taken.
	work=$STAGE/.work
	trap close_stage EXIT
	trap 'exit 130' INT TERM
	"$root/scripts/stage" "$STAGE" >/dev/null
	# shellcheck source=/dev/null
	source "$STAGE/env"
	mkdir "$work"
	unprivileged --own "$work"
}

close_stage() {
	local pid_file
	cd /
	while read -r pid_file; do
		unprivileged pg_ctl stop --silent --mode=immediate -D "${pid_file%/*}" || true
	done < <(find "$STAGE" -name postmaster.pid)
	rm -rf "$STAGE"
}

# Moves to $work, forgets the caller's connection settings, and writes the server
# settings that the variables ask for into $TEMP_CONFIG, where TAP tests look.
enter_work_folder() {
	local setting settings
	read -ra settings <<<"${IO_METHOD:+io_method=$IO_METHOD} \
		${FORCE_LOOKAHEAD:+prefetch_scan.debug_force_lookahead=on} \
		${SEED:+prefetch_scan.debug_seed=$SEED} ${SETTINGS:-}"
	for setting in "${settings[@]}"; do
		[[ $setting == ?*=* ]] || die "SETTINGS takes name=value words, not \"$setting\""
		echo "${setting%%=*} = '${setting#*=}'"
	done >"$work/settings.conf"
	export TEMP_CONFIG=$work/settings.conf

	# shellcheck disable=SC2046 # one word for each variable
	unset $(compgen -e | grep '^PG[A-Z]')
	export LC_ALL=C.UTF-8 PSQLRC=/dev/null
	cd "$work" || exit
}

# start_server [SETTING_LINE...]: it listens only on a socket in a closed folder.
start_server() {
	export PGHOST=$work/data PGPORT=5432 PGDATABASE=postgres PGUSER=postgres
	quietly unprivileged initdb --no-sync --auth=trust --username=postgres \
		--encoding=UTF8 --locale=C -D "$work/data"
	{
		printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$PGHOST'" "$@"
		cat "$TEMP_CONFIG"
	} >>"$work/data/postgresql.conf"
	unprivileged pg_ctl start --silent -D "$work/data" -l "$work/server.log" ||
		die "the server did not start: $(cat "$work/server.log")"
}

# regress_driver regress/pg_regress | isolation/pg_isolation_regress: its path.
regress_driver() {
	realpath "$(dirname "$(pg_config --pgxs)")/../test/$1"
}

# run_regress_driver DRIVER OUTPUT_DIR ARGUMENT...: shows the differences too.
run_regress_driver() {
	unprivileged "$(regress_driver "$1")" --bindir="$(pg_config --bindir)" \
		--outputdir="$2" "${@:3}" && return
	head -n 200 "$2/regression.diffs"
	return 1
}

# conclude NAME FAILURE...: saves logs and results, but no data, in
# .build/logs/NAME, and gives the verdict.
conclude() {
	local logs=$build/logs/$1 failures=("${@:2}")

	# A leak is only a warning, and a background process can crash unnoticed.
	if grep -E 'TRAP:|PANIC:|AddressSanitizer|terminated by signal|WARNING: .*(leak|not closed)' server.log; then
		failures+=("the server's log")
	fi

	rm -rf "$logs"
	mkdir -p "$logs"
	find . \( -name '*.log' -o -name '*.diffs' -o -name 'regress_log_*' -o -path '*/results/*' \
		-o -path '*/log/*.sql' \) \
		-type f -exec cp --parents -t "$logs" {} +
	((${#failures[@]} == 0)) || die "failed: $(printf '%s; ' "${failures[@]}")see $logs"
	note "All tests passed"
}
