# shellcheck shell=bash
# The npm packages that tests/node/package.json pins. Sourced by tools/test.

install_node_packages() {
    command -v npm >/dev/null ||
        fail "npm is not installed" "install Node.js 20.19 or newer, or run plain \`cargo test\`."
    local stamp=$tools/node/installed-lock.json
    cmp -s "$root/tests/node/package-lock.json" "$stamp" && return
    say "installing the packages of tests/node/package.json in .tools/node"
    rm -rf "$tools/node"
    mkdir -p "$tools/node"
    cp "$root"/tests/node/package{,-lock}.json "$tools/node"
    (
        cd "$tools/node"
        npm ci --include=dev --include=optional --ignore-scripts --no-audit --no-fund
        # The only install scripts that are needed: each puts this platform's binary in place.
        node node_modules/@anthropic-ai/claude-code/install.cjs
        # This one runs the binary too, which must not see the login of the person at this machine.
        env -i HOME="$PWD/home" PATH="$PATH" npm_config_offline=true \
            "$(node --print process.execPath)" node_modules/opencode-ai/postinstall.mjs
    ) >&2
    cp "$root/tests/node/package-lock.json" "$stamp"
}

export_node_packages() {
    FLIGHTDECK_TEST_NODE=$(node --print process.execPath)
    export FLIGHTDECK_TEST_NODE
    export FLIGHTDECK_TEST_NODE_MODULES=$tools/node/node_modules
    export FLIGHTDECK_TEST_CLAUDE=$FLIGHTDECK_TEST_NODE_MODULES/.bin/claude
    export FLIGHTDECK_TEST_CODEX=$FLIGHTDECK_TEST_NODE_MODULES/.bin/codex
    export FLIGHTDECK_TEST_OPENCODE=$FLIGHTDECK_TEST_NODE_MODULES/.bin/opencode
    export FLIGHTDECK_TEST_GEMINI=$FLIGHTDECK_TEST_NODE_MODULES/.bin/gemini
}
