#compdef peer
# zsh completion for peer. The command works out the candidates, and compadd quotes them.
_peer() {
	local found
	if ! found=$(${(Q)words[1]} complete -- zsh "${words[1,CURRENT]}" 2>/dev/null); then
		_files
	elif [[ -n $found ]]; then
		compadd -- "${(@f)found}"
	fi
}
if [[ $funcstack[1] == _peer ]]; then
	_peer "$@"
else
	compdef _peer peer
fi
