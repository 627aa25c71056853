# shellcheck shell=bash
# What every component needs of its caller. `root` is the checkout.
tools=$root/.tools

say() { echo "tools/${0##*/}: $*" >&2; }

fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit 1
}

random_password() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }

# Below the range that the kernel hands out. Binding is the only sure test that a port is free, so callers try again.
random_port() { echo $((20000 + $(od -An -N2 -tu2 /dev/urandom) % 12000)); }

# Replaces the shell with a command, as `nobody` if this is root: the servers refuse to run as root.
exec_unprivileged() {
    ((EUID == 0)) || exec "$@"
    exec setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
}
