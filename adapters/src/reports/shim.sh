#!/bin/sh
# Stands in for cargo, go and python on a check's PATH. It asks for every test by name, and becomes the real program.
name=${0##*/} bin=${0%/*}
case $PATH in *"$bin:"*) PATH=${PATH%%"$bin:"*}${PATH#*"$bin:"} ;; esac
case $name in
python*)
    # The check may have set a PYTHONPATH of its own.
    case :${PYTHONPATH-}: in *":${bin%/*}:"*) ;; *) export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}${bin%/*}" ;; esac
    ;;
go) if [ "${1-}" = test ]; then shift && set -- test -v "$@"; fi ;;
cargo)
    case " $* " in
    *fail-fast* | *" --max-fail"*) more= ;;
    *) more=--no-fail-fast ;;
    esac
    case "${1-} ${2-} ${3-}" in
    test\ * | t\ * | +*\ test\ * | -q\ test\ * | nextest\ run\ *)
        for word; do
            shift
            case $word in
            -q | --quiet) ;;
            test | t | run) set -- "$@" "$word" $more && more= ;;
            *) set -- "$@" "$word" ;;
            esac
        done
        ;;
    esac
    ;;
esac
exec "$name" "$@"
