# shellcheck shell=bash
# Gitea: installs it from conda-forge, and runs one server with three users for the tests. Sourced by tools/test.

gitea_version=1.25.5
gitea_scratch=
gitea_pid=

install_gitea() {
    local stamp=$tools/gitea/installed-$gitea_version
    [[ -e $stamp ]] && return
    command -v micromamba >/dev/null || fail "micromamba is not installed, and Gitea is installed with it" \
        "install micromamba, or point the FLIGHTDECK_TEST_GITEA_* variables at a server (see docs/testing.md)."
    say "installing conda-forge's Gitea $gitea_version in .tools/gitea"
    rm -rf "$tools/gitea"
    micromamba create --yes --quiet --prefix "$tools/gitea" --override-channels -c conda-forge \
        "gitea==$gitea_version" >&2 ||
        fail "Gitea $gitea_version could not be installed" "see the message above, and check that conda-forge answers."
    chmod a+rx "$tools/gitea/bin/gitea"
    touch "$stamp"
}

check_own_gitea() {
    local name
    for name in FLIGHTDECK_TEST_GITEA_{PASSWORD,OWNER,BOT,VISITOR}; do
        [[ -n ${!name-} ]] || fail "FLIGHTDECK_TEST_GITEA_URL is set, but $name is not" \
            "set both (see docs/testing.md), or neither to have a server started."
    done
}

# Becomes Gitea, so it is called in a subshell. The PATH is for git, and for the shell of Gitea's hooks.
exec_gitea() {
    cd "$gitea_scratch" || exit
    exec_unprivileged env -i PATH="$(dirname "$(command -v git)"):/usr/bin:/bin" HOME="$gitea_scratch" \
        USER="$(if ((EUID == 0)); then echo nobody; else id -un; fi)" GITEA_WORK_DIR="$gitea_scratch" \
        "$gitea_scratch/gitea" "$@"
}

gitea_settings() {
    cat <<SETTINGS
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $gitea_port
ROOT_URL = http://127.0.0.1:$gitea_port/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2\$1\$16
[oauth2]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[mirror]
ENABLED = false
SETTINGS
}

# Leaves each user's access token in NAME.token.
create_gitea_users() {
    local user admin
    (exec_gitea migrate)
    for user in owner bot visitor; do
        if [[ $user == owner ]]; then admin=true; else admin=false; fi
        (exec_gitea admin user create --username "$user" --email "$user@example.test" --admin="$admin" \
            --password "$gitea_password" --must-change-password=false --access-token --access-token-scopes all) |
            tee -a "$gitea_scratch/gitea.log" | grep -Eo '[0-9a-f]{40}$' >"$gitea_scratch/$user.token"
    done
    touch "$gitea_scratch/users-created"
}

launch_gitea() {
    gitea_port=$(random_port)
    gitea_settings >"$gitea_scratch/custom/conf/app.ini"
    : >"$gitea_scratch/gitea.log"
    # Job control gives it a process group, so that one signal ends whatever it is running at the time.
    set -m
    (
        [[ -e $gitea_scratch/users-created ]] || create_gitea_users
        exec_gitea web
    ) </dev/null >>"$gitea_scratch/gitea.log" 2>&1 &
    gitea_pid=$!
    set +m
}

# Returns at once. `await_gitea` completes it.
start_gitea() {
    # Not under TMPDIR, which may be closed to other users.
    gitea_scratch=$(mktemp -d /tmp/flightdeck-gitea.XXXXXX)
    mkdir -p "$gitea_scratch/custom/conf"
    touch "$gitea_scratch/custom/conf/app.ini"
    ((EUID != 0)) || chown -R nobody "$gitea_scratch"
    # The checkout may be closed to other users too. This follows chown, which would reach through a hard link.
    ln "$tools/gitea/bin/gitea" "$gitea_scratch" 2>/dev/null || cp -p "$tools/gitea/bin/gitea" "$gitea_scratch"
    gitea_password=$(random_password)
    launch_gitea
}

# Asks with a token, because the Gitea of another run may hold the port.
gitea_answers() {
    local status
    [[ -e $gitea_scratch/users-created ]] || return
    {
        printf 'GET /api/v1/user HTTP/1.0\r\nAuthorization: token %s\r\n\r\n' "$(<"$gitea_scratch/bot.token")" >&3 &&
            read -r -t 2 _ status _ <&3
    } 3<>"/dev/tcp/127.0.0.1/$gitea_port" && [[ $status == 200 ]]
}

gitea_failed() {
    tail -n 20 "$gitea_scratch/gitea.log" >&2
    fail "Gitea did not start" "see its log above, or point the FLIGHTDECK_TEST_GITEA_* variables at a server."
}

await_gitea() {
    local deadline=$((SECONDS + 120)) launches=1
    until (gitea_answers) 2>/dev/null; do
        ((SECONDS < deadline)) || gitea_failed
        # When its port is taken, Gitea says so but does not exit.
        if grep -q 'address already in use' "$gitea_scratch/gitea.log"; then
            ((launches++ < 5)) || gitea_failed
            kill_gitea
            launch_gitea
        fi
        kill -0 "$gitea_pid" 2>/dev/null || gitea_failed
        sleep 0.1
    done
    export FLIGHTDECK_TEST_GITEA_URL=http://127.0.0.1:$gitea_port FLIGHTDECK_TEST_GITEA_PASSWORD=$gitea_password
    FLIGHTDECK_TEST_GITEA_OWNER=$(<"$gitea_scratch/owner.token")
    FLIGHTDECK_TEST_GITEA_BOT=$(<"$gitea_scratch/bot.token")
    FLIGHTDECK_TEST_GITEA_VISITOR=$(<"$gitea_scratch/visitor.token")
    export FLIGHTDECK_TEST_GITEA_{OWNER,BOT,VISITOR}
}

# Its data is thrown away, so a graceful stop would only cost time.
kill_gitea() {
    [[ -z $gitea_pid ]] || { kill -KILL -- "-$gitea_pid" && wait "$gitea_pid"; } 2>/dev/null || true
    gitea_pid=
}

stop_gitea() {
    kill_gitea
    # A git that Gitea started has a group of its own, and may write for a moment longer.
    [[ -z $gitea_scratch ]] || rm -rf "$gitea_scratch" 2>/dev/null || { sleep 1 && rm -rf "$gitea_scratch"; }
}
