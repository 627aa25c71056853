# shellcheck shell=sh disable=SC2154
# What Flightdeck asks of an SSH host. The caller has set fd_home, fd_scripts, fd_owner and fd_largest, and calls one
# function.
# Every name starts with fd_, since an assignment to a variable that is exported would reach the programs.

fd_say() { printf '\nflightdeck:%s\n' "$1"; }
fd_ok() { fd_say ok; }
fd_fail() { printf '%s\n' "$1" >&2 && exit 1; }
fd_is() { [ -e "$1" ] || [ -L "$1" ]; }
fd_pause() { sleep 0.05 2>/dev/null || sleep 1; }

# Sets fd_start for a process that is alive, as docs/runner.md has it.
fd_start_of() {
    if [ -r /proc/self/stat ]; then
        { read -r fd_boot </proc/sys/kernel/random/boot_id && read -r fd_start <"/proc/$1/stat"; } 2>/dev/null || return
        # shellcheck disable=SC2086
        set -- ${fd_start##*) }
        [ "$1" != Z ] && fd_start=$fd_boot:${20}
    else
        # shellcheck disable=SC2046
        set -- $(LC_ALL=C TZ=UTC ps -o stat= -o lstart= -p "$1")
        [ $# = 6 ] && [ "${1#Z}" = "$1" ] && fd_start=$2-$3-$4-$5-$6
    fi
}

# Whether the process that a file names is alive. It sets fd_pid.
fd_lives() {
    { read -r fd_pid fd_noted fd_whose fd_when <"$1"; } 2>/dev/null && fd_start_of "$fd_pid" && [ "$fd_start" = "$fd_noted" ]
}

# Each session leads a process group, so a command is ended with all that it started.
fd_end_command() {
    if fd_lives "$fd_home/commands/$1"; then
        kill -s TERM -- "-$fd_pid" 2>/dev/null
        fd_tries=0
        while kill -s 0 -- "-$fd_pid" 2>/dev/null && [ $((fd_tries += 1)) -lt 40 ]; do fd_pause; done
        kill -s KILL -- "-$fd_pid" 2>/dev/null
    fi
    rm -f "$fd_home/commands/$1"
}

# Ends the commands of the owner $1, and those of a leader before the epoch $2.
fd_end_commands() {
    for fd_note in "$fd_home"/commands/*; do
        if ! fd_lives "$fd_note" || [ "$fd_whose" = "$1" ] || { [ "$fd_when" != 0 ] && [ "$fd_when" -lt "$2" ]; }; then
            fd_end_command "${fd_note##*/}"
        fi
    done
}

fd_take_over() {
    (umask 077 && mkdir -p "$fd_home/commands" "$fd_home/runs" "$fd_home/epochs") || exit
    fd_end_commands "$fd_owner" 0
    fd_ok
}

# The fence. Each epoch that has been seen leaves a file, so that two at once cannot lower it.
fd_enter() {
    fd_epoch=$1
    [ "$1" != 0 ] || return 0
    [ -e "$fd_home/epochs/$1" ] || { : >"$fd_home/epochs/$1" && fd_end_commands - "$1"; }
    for fd_seen in "$fd_home"/epochs/*; do
        [ "${fd_seen##*/}" -le "$1" ] || { fd_say fenced && exit; }
        [ "${fd_seen##*/}" = "$1" ] || rm -f "$fd_seen"
    done
}

fd_port() {
    fd_ok
    if [ $# = 1 ]; then echo "$1" >"$fd_home/port"; else cat "$fd_home/port" 2>/dev/null || :; fi
}

fd_which() {
    case $1 in
    */*) [ -f "$1" ] && [ -x "$1" ] && fd_found=$1 ;;
    *)
        fd_rest=$PATH:
        while [ -n "$fd_rest" ]; do
            fd_found=${fd_rest%%:*}/$1 fd_rest=${fd_rest#*:}
            [ -f "$fd_found" ] && [ -x "$fd_found" ] && return
        done
        false
        ;;
    esac
}

fd_exec() {
    fd_note=$fd_home/commands/$1
    cd -- "$2" || exit
    shift 2
    fd_which "$1" || { fd_say missing && exit; }
    fd_start_of $$ && echo "$$ $fd_start $fd_owner $fd_epoch" >"$fd_note"
    fd_ok
    (exec "$@")
    fd_code=$?
    rm -f "$fd_note"
    [ $fd_code -le 128 ] || [ $fd_code -gt 159 ] || kill -s KILL $$
    exit $fd_code
}

fd_find() {
    fd_ok
    if fd_which "$1"; then printf '%s\n' "$fd_found"; fi
}

fd_real() {
    fd_ok
    if [ -e "$1" ]; then realpath -- "$1" 2>/dev/null || readlink -f -- "$1"; fi
}

fd_stat() {
    fd_ok
    fd_files=
    for fd_path; do
        if [ -L "$fd_path" ]; then printf l
        elif [ -f "$fd_path" ]; then printf f && fd_files=some
        elif [ -d "$fd_path" ]; then printf d
        elif [ -e "$fd_path" ]; then printf o
        elif [ -d "${fd_path%/*}" ] && [ ! -x "${fd_path%/*}" ]; then fd_fail "cannot look into ${fd_path%/*}"
        else printf %s -
        fi
    done
    echo
    [ -n "$fd_files" ] || return 0
    if stat -c%s / >/dev/null 2>&1; then fd_size=-c%s; else fd_size=-f%z; fi
    for fd_path; do
        [ -L "$fd_path" ] || [ ! -f "$fd_path" ] || printf '%s\0' "$fd_path"
    done | xargs -0 stat "$fd_size" -- 2>/dev/null || :
}

fd_read() {
    fd_ok
    fd_end=$1 fd_limit=$2
    shift 2
    for fd_path; do
        if [ -f "$fd_path" ]; then
            printf f
            [ "$fd_limit" = 0 ] || head -c "$fd_limit" -- "$fd_path" || [ ! -e "$fd_path" ] || exit
        fi
        printf %s "$fd_end"
    done
}

fd_read_links() {
    fd_ok
    for fd_path; do
        if [ -L "$fd_path" ]; then readlink -- "$fd_path"; fi
        printf '\0'
    done
}

# Prints our folder, the program that can guard, and the value of each variable that is named.
fd_surroundings() {
    fd_ok
    fd_which flightdeck || fd_found=
    printf '%s\0' "$fd_home" "$fd_found"
    for fd_name; do eval "printf '%s\\0' \"\${$fd_name-}\""; done
}

fd_list() {
    fd_ok
    [ ! -d "$1" ] || [ -r "$1" ] || fd_fail "cannot list $1"
    for fd_path in "$1"/* "$1"/.[!.]* "$1"/..?*; do
        if fd_is "$fd_path"; then printf '%s\0' "${fd_path##*/}"; fi
    done
}

# Takes $2 bytes from stdin into the file $1. A link that is cut looks like their end, so they are counted.
fd_receive() {
    if ! { cat >"$1" && [ "$(($(wc -c <"$1")))" = "$2" ]; }; then rm -f -- "$1" && exit 1; fi
}

fd_draft_of() {
    fd_ok
    [ -d "${1%/*}" ] || mkdir -p -- "${1%/*}" || exit
    fd_draft=${1%/*}/.flightdeck-$$
}

fd_write() {
    fd_draft_of "$1"
    if [ -L "$1" ]; then [ ! -d "$1" ] || rm -- "$1"
    elif [ -d "$1" ]; then fd_fail "$1 is a folder"
    elif [ -f "$1" ]; then cp -p -- "$1" "$fd_draft" && chmod u+w "$fd_draft"
    fi
    fd_receive "$fd_draft" "$2"
    mv -f -- "$fd_draft" "$1"
}

# Gives the file $1 the name $2, unless that is taken.
fd_link() { ! fd_is "$2" && ln -- "$1" "$2" 2>/dev/null; }

fd_write_new() {
    fd_draft_of "$1"
    fd_receive "$fd_draft" "$2"
    case $1 in *.lock) PATH=$PATH:/bin:/usr/bin sync "$fd_draft" ;; esac
    if fd_link "$fd_draft" "$1"; then echo 1; elif fd_is "$1"; then echo 0; else fd_fail "cannot create $1"; fi
    rm -f -- "$fd_draft"
}

fd_copy_one() {
    if [ -d "$1" ] && [ ! -L "$1" ]; then
        [ ! -L "$2" ] && { [ -d "$2" ] || [ ! -e "$2" ]; } || return 0
        mkdir -p -- "$2" || exit
        for fd_inner in "$1"/* "$1"/.[!.]* "$1"/..?*; do fd_copy_one "$fd_inner" "$2/${fd_inner##*/}"; done
    elif ! fd_is "$2" && { [ -f "$1" ] || [ -L "$1" ]; }; then
        [ -d "${2%/*}" ] || mkdir -p -- "${2%/*}" || exit
        fd_draft=${2%/*}/.flightdeck-partial-copy
        rm -f -- "$fd_draft" && cp -pP -- "$1" "$fd_draft" && mv -- "$fd_draft" "$2" || exit
    fi
}

fd_copy() {
    fd_ok
    fd_from=$1 fd_to=$2
    shift 2
    for fd_name; do fd_copy_one "$fd_from/$fd_name" "$fd_to/$fd_name"; done
    :
}

fd_rename() {
    fd_ok
    if [ -d "$2" ] && [ ! -L "$2" ]; then rmdir -- "$2" || exit; fi
    mv -f -- "$1" "$2"
}

fd_remove() {
    fd_ok
    for fd_path; do
        fd_is "$fd_path" || continue
        rm -rf -- "$fd_path" 2>/dev/null && continue
        [ -L "$fd_path" ] || chmod -R -- u+rwx "$fd_path"
        rm -rf -- "$fd_path" || exit
    done
}

fd_remove_empty() {
    fd_ok
    for fd_path; do rmdir -- "$fd_path" 2>/dev/null || :; done
}

# What follows is the server's side of docs/runner.md.

fd_open() {
    fd_run=$fd_home/runs/$1
    if { read -r fd_version <"$fd_run/version"; } 2>/dev/null && [ "$fd_version" -gt 1 ]; then
        fd_fail "a newer Flightdeck made the run $1"
    fi
}

fd_start() {
    fd_ok
    fd_open "$1"
    if [ ! -d "$fd_run" ]; then
        fd_draft=$fd_home/runs/.scratch-$$/$1
        (
            umask 077 && mkdir -p "$fd_draft/argv" "$fd_draft/input" && cd "$fd_draft" || exit
            echo "$2" >mark && printf %s "$4" >cwd && { [ -z "$3" ] || echo "$3" >timeout; } || exit
            shift 4
            fd_index=0
            for fd_word; do printf %s "$fd_word" >"argv/$fd_index" && fd_index=$((fd_index + 1)) || exit; done
            echo 1 >version
        ) && mv "$fd_draft" "$fd_home/runs/" 2>/dev/null
        rm -rf "${fd_draft%/*}"
        [ -d "$fd_run" ] || fd_fail "cannot make $fd_run"
    fi
    [ ! -e "$fd_run/pid" ] || return 0
    fd_detach=$(command -v setsid) || fd_detach=nohup
    "$fd_detach" sh "$fd_scripts/runner.sh" "$fd_run" "$fd_largest" </dev/null >/dev/null 2>>"$fd_run/log" &
    fd_tries=0
    until [ -e "$fd_run/pid" ]; do
        [ $((fd_tries += 1)) -lt 600 ] || fd_fail "the runner did not take it up: $(tail -n 1 "$fd_run/log")"
        fd_pause
    done
}

fd_state() {
    if [ -e "$fd_run/exit" ]; then fd_state=ended
    elif [ ! -e "$fd_run/pid" ]; then fd_state=absent
    elif fd_lives "$fd_run/pid"; then fd_state=running
    elif [ -e "$fd_run/exit" ]; then fd_state=ended
    else fd_state=lost
    fi
}

fd_status() {
    fd_ok
    fd_open "$1"
    fd_state
    for fd_spool in stdout stderr; do
        if [ -s "$fd_run/$fd_spool" ]; then wc -c <"$fd_run/$fd_spool"; else echo 0; fi
    done
    if [ $fd_state = ended ]; then cat "$fd_run/exit"; else echo $fd_state; fi
}

fd_input() {
    fd_ok
    fd_open "$1"
    [ -d "$fd_run" ] || fd_fail "the run $1 has not been started"
    fd_draft=$fd_run/.input-$$
    fd_receive "$fd_draft" "$2"
}

fd_send() {
    fd_input "$1" "$3"
    fd_link "$fd_draft" "$fd_run/input/$2"
    rm -f "$fd_draft" && [ -e "$fd_run/input/$2" ]
}

fd_append() {
    fd_input "$1" "$3"
    fd_number=$2
    until fd_link "$fd_draft" "$fd_run/input/$fd_number"; do
        [ -e "$fd_run/input/$fd_number" ] || fd_fail "cannot add an input to $1"
        fd_number=$((fd_number + 1))
    done
    rm -f "$fd_draft" && echo "$fd_number"
}

fd_spool() {
    fd_ok
    fd_open "$1"
    [ ! -e "$fd_run/$2" ] || [ "$4" = 0 ] || tail -c "+$(($3 + 1))" "$fd_run/$2" 2>/dev/null | head -c "$4"
}

fd_bear_mark() {
    export FLIGHTDECK_RUN_MARK="$fd_mark"
    # shellcheck disable=SC3045
    if [ -r /proc/self/limits ]; then ulimit -S -w "$fd_mark" 2>/dev/null || ulimit -S -x "$fd_mark" 2>/dev/null; fi
}

# Sets fd_tree to the processes that bear the mark of fd_run, or with no run, fd_mark.
fd_tree() {
    [ -z "$fd_run" ] || read -r fd_mark <"$fd_run/mark" 2>/dev/null
    fd_tree=
    [ -n "$fd_mark" ] || return
    if [ -r /proc/self/stat ]; then
        for fd_found in $(
            grep -ls "^Max file locks *$fd_mark " /proc/[0-9]*/limits
            grep -ls "FLIGHTDECK_RUN_MARK=$fd_mark" /proc/[0-9]*/environ
        ); do
            fd_found=${fd_found#/proc/}
            if fd_start_of "${fd_found%/*}"; then fd_tree="$fd_tree ${fd_found%/*}"; fi
        done
    else
        fd_tree=$(ps -Aww -E -o pid= -o command= | awk "/FLIGHTDECK_RUN_MAR[K]=$fd_mark/ { print \$1 }")
    fi
    [ -n "$fd_tree" ]
}

# shellcheck disable=SC2086
fd_end_tree() {
    fd_tree || return 0
    kill -s TERM $fd_tree 2>/dev/null
    kill -s CONT $fd_tree 2>/dev/null
    fd_until=$(($(date +%s) + 2))
    while fd_tree && [ "$(date +%s)" -le $((fd_until + 30)) ]; do
        [ "$(date +%s)" -le $fd_until ] || kill -s KILL $fd_tree 2>/dev/null
        fd_pause
    done
    ! fd_tree
}

# Becomes the program of a terminal. A hang-up does not reach a shell's background jobs, so once the program or its
# session has gone, a watcher ends all that bears the mark $1.
fd_terminal() {
    fd_mark=$1 fd_run='' fd_session=$PPID
    shift
    fd_start_of "$fd_session" || fd_session=$$
    ( (
        trap '' HUP INT QUIT TSTP
        while fd_start_of $$ && fd_start_of "$fd_session"; do sleep 1; done
        fd_end_tree
    ) </dev/null >/dev/null 2>&1 &)
    fd_bear_mark
    exec "$@"
}

fd_stop() {
    fd_open "$1"
    [ -d "$fd_run" ] && [ ! -e "$fd_run/exit" ] || return 0
    ln "$fd_run/version" "$fd_run/stop" 2>/dev/null
    if fd_lives "$fd_run/pid"; then kill -s CONT "$fd_pid" && kill -s TERM "$fd_pid"; fi
    fd_tries=0
    while fd_state && [ $fd_state = running ] && [ $((fd_tries += 1)) -lt 600 ]; do fd_pause; done
    [ $fd_state != running ] || kill -s KILL "$fd_pid"
    [ $fd_state = ended ] || fd_end_tree || fd_fail "some processes of $1 are still there after SIGKILL"
}

fd_discard() {
    fd_ok
    fd_stop "$1"
    [ ! -d "$fd_run" ] || { mv "$fd_run" "$fd_home/runs/.scratch-$$" && rm -rf "$fd_home/runs/.scratch-$$"; }
}
