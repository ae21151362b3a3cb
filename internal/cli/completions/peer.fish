# fish completion for peer. The command works out the candidates, and fish quotes them.
function __peer_complete
    set -l program (commandline -opc)[1]
    command $program complete -- fish (commandline -cp | string collect) 2>/dev/null
    or __fish_complete_path (commandline -ct)
end
complete -c peer -f -a '(__peer_complete)'
