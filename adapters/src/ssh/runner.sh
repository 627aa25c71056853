# shellcheck shell=sh disable=SC2154
# The runner of docs/runner.md, for a host that has no Flightdeck. It takes the run's folder, and the most bytes
# that a spool may hold.

# shellcheck source=host.sh
. "${0%/*}/host.sh"
fd_run=$1 fd_largest=$2
cd "$fd_run" || exit

fd_publish() {
    printf '%s\n' "$2" >".$1-$$" && fd_link ".$1-$$" "$1"
    set -- $? "$1"
    rm -f ".$2-$$"
    return "$1"
}

fd_finish() {
    fd_publish exit "$1"
    exit
}

fd_reason=
trap 'fd_reason=stopped' HUP INT TERM
trap 'fd_reason=timed-out' USR1
trap 'fd_reason=overflowed' USR2
fd_start_of $$ && fd_publish pid "$$ $fd_start" || exit 0
fd_runner=$$
[ ! -e stop ] || fd_finish stopped

# A command substitution drops the newlines at its end.
fd_text() { fd_text=$(cat "$1" && echo x) && fd_text=${fd_text%x}; }
set --
while [ -e "argv/$#" ]; do fd_text "argv/$#" && set -- "$@" "$fd_text" || exit; done
fd_text cwd
read -r fd_mark <mark
[ -d "$fd_text" ] || fd_finish "not-started the folder $fd_text does not exist"
(cd -- "$fd_text" && fd_which "$1") || fd_finish "missing cannot run \`$1\`: it was not found"

mkfifo .stdin .stdout .stderr || exit
cat .stdout >>stdout &
fd_spoolers=$!
cat .stderr >>stderr &
fd_spoolers="$fd_spoolers $!"

(
    fd_number=1
    while fd_lives pid; do
        if [ -e "input/$fd_number" ]; then
            { read -r fd_kind && cat; } <"input/$fd_number" && [ "$fd_kind" = more ] || exit
            fd_number=$((fd_number + 1))
        else
            sleep 0.1 2>/dev/null || sleep 1
        fi
    done >.stdin
) &
fd_helpers=$!

(
    fd_deadline=
    if [ -e timeout ]; then read -r fd_deadline <timeout && fd_deadline=$(($(date +%s) + (fd_deadline + 999) / 1000)); fi
    while sleep 1 && fd_start_of $fd_runner; do
        if [ -e stop ] || [ ! -e pid ]; then kill -s TERM $fd_runner; fi
        if [ -n "$fd_deadline" ] && [ "$(date +%s)" -gt $fd_deadline ]; then kill -s USR1 $fd_runner; fi
        if [ -n "$(find stdout stderr -size +"$fd_largest"c)" ]; then kill -s USR2 $fd_runner; fi
    done
) &
fd_helpers="$fd_helpers $!"

(
    exec <.stdin >.stdout 2>.stderr
    cd -- "$fd_text" || exit
    fd_bear_mark
    # Where there is `setsid`, a script's `kill 0` does not reach the runner.
    if fd_which setsid; then exec "$fd_found" -- "$@"; else exec "$@"; fi
) &
fd_program=$!

fd_code=0
[ -n "$fd_reason" ] || wait $fd_program || fd_code=$?
fd_exit=${fd_reason:-code $fd_code}
trap '' HUP INT TERM USR1 USR2
[ -z "$fd_reason" ] || kill -s TERM $fd_program 2>/dev/null
fd_end_tree
# shellcheck disable=SC2086
kill -s KILL $fd_helpers 2>/dev/null

# A stranger may have been handed a pipe, so the spoolers are not waited for without end.
for fd_spooler in $fd_spoolers; do
    fd_tries=0
    while fd_start_of "$fd_spooler" && [ $((fd_tries += 1)) -lt 60 ]; do fd_pause; done
    [ $fd_tries -lt 60 ] || kill -s KILL "$fd_spooler"
done
[ -z "${FLIGHTDECK_FLUSH-}" ] || (PATH=$PATH:/bin:/usr/bin && { sync -f "$fd_text" || sync; }) 2>/dev/null
fd_finish "$fd_exit"
