# shellcheck shell=bash
# OpenSSH: unpacks the server, which each test starts for itself. Sourced by tools/test.

ssh_scratch=

# nss_wrapper lends the server a user with a password, so that no account of this machine is needed.
install_ssh() {
    [[ -x $tools/ssh/usr/sbin/sshd ]] && return
    say "unpacking Debian's OpenSSH in .tools/ssh"
    unpack_debian ssh "openssh-server openssh-client libnss-wrapper" 'systemd|pam-' >&2 && return
    fail "OpenSSH cannot be downloaded with apt" "run the tests on Debian or Ubuntu, or in a container of either."
}

# A copy, because the checkout and TMPDIR may be closed to the user that the server runs as.
lay_out_ssh() {
    ssh_scratch=$(mktemp -d /tmp/flightdeck-ssh.XXXXXX)
    cp -R "$tools/ssh" "$ssh_scratch/tree"
    chmod -R a+rX "$ssh_scratch"
    export FLIGHTDECK_TEST_SSH=$ssh_scratch/tree
}

clear_ssh() { [[ -z $ssh_scratch ]] || rm -rf "$ssh_scratch"; }
