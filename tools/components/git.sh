# shellcheck shell=bash
# git-lfs and git-crypt, which a test puts on the PATH of the hosts that are to have them. Sourced by tools/test.

install_git_extensions() {
    export FLIGHTDECK_TEST_GIT_EXTENSIONS=$tools/git/usr/bin
    [[ -x $FLIGHTDECK_TEST_GIT_EXTENSIONS/git-lfs ]] && return
    say "unpacking Debian's git-lfs and git-crypt in .tools/git"
    unpack_debian git "git-lfs git-crypt" 'perl' >&2 && return
    fail "git-lfs and git-crypt cannot be downloaded with apt" "run the tests on Debian or Ubuntu, or in a container of either."
}
