# shellcheck shell=bash
# PgBouncer: unpacks it, for the test that starts one. Sourced by tools/test.

pgbouncer_scratch=

install_pgbouncer() {
    [[ -x $tools/pgbouncer/usr/sbin/pgbouncer ]] && return
    say "unpacking Debian's PgBouncer in .tools/pgbouncer"
    unpack_debian pgbouncer pgbouncer 'systemd|perl' >&2 && return
    fail "PgBouncer cannot be downloaded with apt" "run the tests on Debian or Ubuntu, or in a container of either."
}

# It refuses to run as root, and the checkout may be closed to other users.
lay_out_pgbouncer() {
    pgbouncer_scratch=$(mktemp -d /tmp/flightdeck-pgbouncer.XXXXXX)
    cp -R "$tools/pgbouncer" "$pgbouncer_scratch/tree"
    chmod -R a+rX "$pgbouncer_scratch"
    export FLIGHTDECK_TEST_PGBOUNCER=$pgbouncer_scratch/tree
}

clear_pgbouncer() { [[ -z $pgbouncer_scratch ]] || rm -rf "$pgbouncer_scratch"; }
