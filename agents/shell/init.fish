# memdesk: records each command with its folder and exit code. Add to config.fish:
#   memdesk shell-init fish | source
# The text goes down a pipe from a builtin, so it is in no file and no process's arguments.
set -q __memdesk_shell; or set -g __memdesk_shell $fish_pid-(random)

function __memdesk_starting --on-event fish_preexec
    set -g __memdesk_folder $PWD
end

function __memdesk_finished --on-event fish_postexec
    set -l code $status
    set -q __memdesk_folder; or return
    test -z "$fish_private_mode"; or return
    string match -qr '^\S' -- $argv[1]; or return
    set -g __memdesk_count (math 0$__memdesk_count + 1)
    # An alias is a function here, and memdesk's own commands must not be recorded through one.
    set -l first (string split -f1 ' ' -- $argv[1])[1]
    functions -q -- $first; and functions -- $first | string match -q '*memdesk*'; and return
    # sh puts the recorder in the background, so that fish gains no job and keeps its $last_pid.
    # The line is capped at what a pipe holds, or printf would wait for the recorder to start.
    printf '%s\0' $__memdesk_shell +$__memdesk_count $code $__memdesk_folder $PWD \
        (string sub -l 14000 -- $argv[1] | string collect) '' |
        command sh -c 'trap "" HUP; exec 3<&0; "$@" <&3 &' sh @PROGRAM@ >/dev/null 2>&1
end
