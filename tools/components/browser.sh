# shellcheck shell=bash
# Chromium, and the packages that drive it through the dashboard. Sourced by tools/test.

web=$root/api/dashboard/web

install_web_packages() {
    local stamp=$web/node_modules/installed-lock.json
    cmp -s "$web/package-lock.json" "$stamp" && return
    say "installing the dashboard's packages in api/dashboard/web/node_modules"
    npm --prefix "$web" ci --include=dev --include=optional --ignore-scripts --no-audit --no-fund >&2
    cp "$web/package-lock.json" "$stamp"
}

# Lets the unpacked browser find its libraries and a font, wherever the checkout is.
write_chromium_launcher() {
    echo '<fontconfig><dir prefix="relative">usr/share/fonts</dir><cachedir prefix="xdg">fonts</cachedir></fontconfig>' \
        >"$tools/chromium/fonts.conf"
    cat >"$tools/chromium/launch" <<'SCRIPT'
#!/bin/sh
tree=${0%/*}
for folder in "$tree"/lib/*-linux-gnu "$tree"/usr/lib/*-linux-gnu "$tree"/usr/lib/*-linux-gnu/pulseaudio; do
    LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done
export LD_LIBRARY_PATH FONTCONFIG_FILE="$tree/fonts.conf"
exec "$tree/usr/lib/chromium/chromium" "$@"
SCRIPT
    chmod +x "$tools/chromium/launch"
}

install_chromium() {
    export FLIGHTDECK_TEST_CHROMIUM=${FLIGHTDECK_TEST_CHROMIUM:-$(command -v chromium || echo "$tools/chromium/launch")}
    [[ -x $FLIGHTDECK_TEST_CHROMIUM ]] && return
    say "unpacking Debian's Chromium in .tools/chromium"
    rm -rf "$tools/chromium"
    # Mesa and LLVM are large, and a headless browser draws without them.
    unpack_debian chromium 'chromium chromium-common fonts-dejavu-core' 'llvm|z3|mesa' >&2 && write_chromium_launcher && return
    fail "Chromium is not installed, and cannot be downloaded with apt" \
        "install it (\`sudo apt-get install chromium\`), or set FLIGHTDECK_TEST_CHROMIUM to its program."
}
