# shellcheck shell=bash
# Debian's packages, unpacked under .tools/ with no need for root. Sourced by tools/test.

# With package lists of its own, apt needs no root, and works where the system's lists are stale or absent.
private_apt() {
    apt-get -qq -o Dir::State::Lists="$tools/apt/lists" -o Dir::Cache="$tools/apt/cache" \
        -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" "$@"
}

# unpack_debian FOLDER PACKAGES UNWANTED: the packages, and the libraries that this machine lacks, less those that
# match the pattern UNWANTED.
unpack_debian() {
    local folder=$1 packages=$2 libraries package
    command -v apt-get >/dev/null || return
    rm -rf "$tools/apt"
    mkdir -p "$tools"/apt/{lists/partial,cache/archives/partial,packages,tree} || return
    private_apt update || return
    # shellcheck disable=SC2086 # one word for each package
    libraries=$(private_apt --simulate --no-install-recommends install $packages |
        awk -v unwanted="$3|^libc(6|-bin|-dev|-l10n)" '$1 == "Inst" && $2 ~ /^lib/ && $2 !~ unwanted { print $2 }') || return
    # shellcheck disable=SC2086
    (cd "$tools/apt/packages" && private_apt download $packages $libraries) || return
    for package in "$tools"/apt/packages/*.deb; do
        dpkg-deb --extract "$package" "$tools/apt/tree" || return
    done
    mv "$tools/apt/tree" "$tools/$folder" && rm -rf "$tools/apt"
}
