# bash completion for peer. The command works out the candidates, and quotes them.
_peer() {
	local found
	COMPREPLY=()
	if ! found=$("$1" complete -- bash "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null); then
		compopt -o default
	elif [[ -n $found ]]; then
		mapfile -t COMPREPLY <<<"$found"
	fi
}
complete -F _peer peer
