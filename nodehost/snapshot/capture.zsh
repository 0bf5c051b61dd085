# The counterpart of capture.bash. zsh has read the system's zshenv by itself.
{
	exec {__reins_out}>&1 >/dev/null
	PS4='+reins+ '
	__reins_etc=/etc
	[[ -d /etc/zsh ]] && __reins_etc=/etc/zsh

	setopt nomatch equals rcs xtrace
	for __reins_name in zshenv zprofile zshrc zlogin; do
		[[ $__reins_name != zshenv && -o rcs && -o globalrcs && -r $__reins_etc/$__reins_name ]] &&
			builtin . "$__reins_etc/$__reins_name" || builtin :
		[[ -o rcs && -r ${ZDOTDIR:-$HOME}/.$__reins_name ]] &&
			builtin . "${ZDOTDIR:-$HOME}/.$__reins_name" || builtin :
	done
	builtin unsetopt xtrace errexit errreturn

	{
		[[ -o extendedglob ]] && builtin printf 'option\0extendedglob\0\0'
		[[ -o kshglob ]] && builtin printf 'option\0kshglob\0\0'
		[[ -o equals ]] && builtin printf 'option\0equals\0\0'
		builtin emulate -R zsh
		for __reins_name in ${(k)functions}; do
			# Commands have no fpath, so autoloaded functions are read now, but for completion's.
			if [[ $functions[$__reins_name] == 'builtin autoload -X'* ]]; then
				[[ $__reins_name != _* ]] && builtin autoload +X -- $__reins_name || builtin continue
			fi
			builtin printf 'function\0%s\0' $__reins_name
			builtin functions -- $__reins_name
			builtin printf '\0'
		done
		for __reins_name in ${(k)aliases}; do
			builtin printf 'alias\0%s\0%s\0' $__reins_name "$aliases[$__reins_name]"
		done
		for __reins_name in ${(k)parameters[(R)scalar*]}; do
			__reins_kind=variable
			[[ $parameters[$__reins_name] == *export* ]] && __reins_kind=export
			builtin printf '%s\0%s\0%s\0' $__reins_kind $__reins_name "${${(P)__reins_name}//$'\0'}"
		done
		# In the form that bash prints. What is special belongs to the shell.
		for __reins_name in ${(k)parameters}; do
			case $parameters[$__reins_name] in
			*special* | undefined) builtin continue ;;
			association*)
				__reins_kind=A __reins_value=
				for __reins_key __reins_item in "${(@kvP)__reins_name}"; do
					__reins_value+=" [${(q)__reins_key}]=${(qq)__reins_item}"
				done
				__reins_value="($__reins_value )"
				;;
			array*)
				__reins_kind=a __reins_value=
				for __reins_item in "${(@P)__reins_name}"; do
					__reins_value+=" ${(qq)__reins_item}"
				done
				__reins_value="($__reins_value )"
				;;
			*export*) __reins_kind=x __reins_value=${(qq)${(P)__reins_name}} ;;
			*) __reins_kind=- __reins_value=${(qq)${(P)__reins_name}} ;;
			esac
			builtin printf 'declaration\0%s\0declare -%s %s=%s\0' $__reins_name $__reins_kind $__reins_name "${__reins_value//$'\0'}"
		done
		builtin printf 'end\0\0\0'
	} >&$__reins_out

	builtin kill -KILL $$
}
