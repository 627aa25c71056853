# shellcheck shell=bash
# The test runners whose reports Flightdeck reads, other than those from npm. Sourced by tools/test.

runner_packages=(pytest==9.1.1 go-nocgo==1.26.3 cargo-nextest==0.9.132)

install_runners() {
    export FLIGHTDECK_TEST_RUNNERS=$tools/runners/bin
    local stamp="$tools/runners/installed ${runner_packages[*]}"
    [[ -e $stamp ]] && return
    command -v micromamba >/dev/null ||
        fail "micromamba is not installed, and the test runners are installed with it" "install micromamba."
    say "installing conda-forge's pytest, Go and nextest in .tools/runners"
    rm -rf "$tools/runners"
    micromamba create --yes --quiet --prefix "$tools/runners" --override-channels -c conda-forge \
        "${runner_packages[@]}" >&2 ||
        fail "the test runners could not be installed" "see the message above, and check that conda-forge answers."
    touch "$stamp"
}
