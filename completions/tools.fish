# Completion for tools. Load it with: tools completions fish | source
function __tools_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    $words[1] __complete $words[2..] "$current" 2>/dev/null
end
complete -c tools -f -k -a '(__tools_complete)'
