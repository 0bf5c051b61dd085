# Reads the start-up files with a trace on stderr, then prints the shell's state
# as records: kind, name and text, each ended by NUL. The braces have all of it
# parsed before any alias exists.
{
	exec 198>&1 199>&2 >/dev/null
	BASH_XTRACEFD=199
	PS4='+reins+ '

	# Notes whether a profile reads .bashrc, which should run only once.
	__reins_bashrc=
	set -T
	trap '[[ ${BASH_SOURCE-} -ef ~/.bashrc ]] && __reins_bashrc=read || builtin :' DEBUG

	# "||" keeps a file's "set -e" from ending the shell, though not after "builtin".
	set -x
	[[ -r /etc/profile ]] && . /etc/profile || builtin :
	for __reins_name in ~/.bash_profile ~/.bash_login ~/.profile; do
		if [[ -r $__reins_name ]]; then
			. "$__reins_name" || builtin :
			builtin break
		fi
	done
	builtin trap - DEBUG
	builtin set +T -x
	[[ -z $__reins_bashrc && -r ~/.bashrc ]] && . ~/.bashrc || builtin :
	builtin trap - DEBUG ERR RETURN
	builtin set +eux +o posix

	{
		builtin shopt -q extglob && builtin printf 'option\0extglob\0\0'
		# bash cannot read back all that it prints, and a syntax error inside $( ) is fatal even to eval.
		builtin shopt -s extglob
		builtin shopt -u expand_aliases
		__reins_doubt=
		(builtin eval "$(builtin declare -f)") || __reins_doubt=yes
		while IFS= builtin read -r __reins_name; do
			[[ -z $__reins_doubt ]] || (builtin eval "$(builtin declare -f -- "$__reins_name")") || builtin continue
			builtin printf 'function\0%s\0' "$__reins_name"
			builtin declare -f -- "$__reins_name"
			builtin printf '\0'
		done < <(builtin compgen -A function)
		while IFS= builtin read -r __reins_name; do
			builtin printf 'quoted alias\0%s\0' "$__reins_name"
			builtin alias -- "$__reins_name"
			builtin printf '\0'
		done < <(builtin compgen -a)
		while IFS= builtin read -r __reins_name; do
			builtin printf 'variable\0%s\0%s\0' "$__reins_name" "${!__reins_name}"
			builtin printf 'declaration\0%s\0' "$__reins_name"
			builtin declare -p -- "$__reins_name"
			builtin printf '\0'
		done < <(builtin compgen -v)
		while IFS= builtin read -r __reins_name; do
			builtin printf 'export\0%s\0%s\0' "$__reins_name" "${!__reins_name}"
		done < <(builtin compgen -e)
		builtin printf 'end\0\0\0'
	} >&198

	# No exit trap, logout file or saving of history.
	builtin kill -KILL $$
}
