# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for memsc. Commands, options and their values come from its --help.

# _memsc_offer WORDS
_memsc_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current")
}

# _memsc_program INDEX: the words from there on are another program's command line.
_memsc_program() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif (($1 == COMP_CWORD)); then
		mapfile -t COMPREPLY < <(compgen -c -- "$current")
	else
		compopt -o default 2>/dev/null
	fi
}

_memsc() {
	local memsc=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]}
	local current=${COMP_WORDS[COMP_CWORD]} options word index pending=

	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_memsc_offer "--help --version $("$memsc" --help 2>/dev/null |
			sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p')"
		return
	fi

	# A line for each "--option" or "--option value".
	options=$("$memsc" "$command" --help 2>/dev/null |
		sed -En 's/^  (-h, )?(--[a-z-]+( [^ ]+)?)( .*)?$/\2/p')
	for ((index = 2; index < COMP_CWORD; index++)); do
		word=${COMP_WORDS[index]}
		if [[ $pending ]]; then
			# Bash splits --option=value into three words.
			[[ $word == = ]] || pending=
		elif [[ $'\n'$options == *$'\n'"$word "* ]]; then
			pending=$word
		elif [[ $command =~ ^(run|compare)$ && ($word == -- || $word != -*) ]]; then
			[[ $word != -- ]] || ((index++))
			_memsc_program "$index"
			return
		fi
	done

	if [[ $pending ]]; then
		current=${current#=}
		# Capitals stand for a value that is the user's to choose.
		_memsc_offer "$(sed -n "s/^$pending //p" <<<"$options" | tr '|' '\n' | grep '^[a-z]')"
	elif [[ $current == -* ]]; then
		_memsc_offer "$(cut -d' ' -f1 <<<"$options" | uniq)"
	elif [[ $command == prog ]] && ((COMP_CWORD == 2)); then
		_memsc_offer "build load list unload"
	elif [[ $command == prog ]]; then
		compopt -o default 2>/dev/null
	elif [[ $command == domain ]] && ((COMP_CWORD == 2)); then
		_memsc_offer "start list restart stop"
	elif [[ $command == domain ]]; then
		_memsc_offer "$("$memsc" domain list 2>/dev/null | sed -n '2,/^$/s/ .*//p')"
	elif [[ $command == bench ]]; then
		_memsc_offer "$("$memsc" bench --list 2>/dev/null | cut -d' ' -f1)"
	elif [[ $command =~ ^(run|compare)$ ]]; then
		_memsc_program "$COMP_CWORD"
	elif [[ $command == doctor && $current != [0-9]* ]]; then
		mapfile -t COMPREPLY < <(compgen -c -- "$current")
	else
		_memsc_offer "$(cd /proc && compgen -G '[0-9]*')"
	fi
}

complete -F _memsc memsc
