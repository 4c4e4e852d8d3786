# shellcheck shell=bash
# The project's files by language, and the tools that check them.
# FILES="pattern ..." narrows the lists.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

cd "$root" || exit
read -ra chosen <<<"${FILES:-}"

c_files=() shell_files=() python_files=() perl_files=()
while read -r file; do
	[[ -f $file ]] || continue
	case "$file $(head -n 1 "$file" | tr -d '\0' | sed -n '/^#!/p')" in
	*.[ch]\ *) c_files+=("$file") ;;
	*.sh\ * | *' #!'*sh) shell_files+=("$file") ;;
	*.py\ * | *' #!'*python3) python_files+=("$file") ;;
	*.p[lm]\ *) perl_files+=("$file") ;;
	esac
done < <(git ls-files --cached --others --exclude-standard -- "${chosen[@]}")

# Their verdicts change from release to release, hence the fixed versions.
conda_env linters ruff=0.16 mypy=2.3 actionlint=1.7 python=3.11
PATH=$build/linters/bin:$PATH

# on_files ARRAY COMMAND...: runs the command on the files, if there are any.
on_files() {
	local -n files=$1
	((${#files[@]} == 0)) || "${@:2}" "${files[@]}"
}
