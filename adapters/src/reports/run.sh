#!/bin/sh
# usage: run FOLDER CHECKOUT COMMAND...
# Runs a check so that the test runners in it name each test: in a report in FOLDER, or in what they print.
here=${0%/*}
export FLIGHTDECK_REPORTS="$1" FLIGHTDECK_CHECKOUT="$2"
shift 2
mkdir -p "$FLIGHTDECK_REPORTS" "$here/bin"
for name in cargo go python python3; do
    if command -v "$name" >/dev/null && [ ! -e "$here/bin/$name" ]; then
        cp "$here/shim" "$here/bin/$name" && chmod +x "$here/bin/$name"
    fi
done
export PATH="$here/bin:$PATH" PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$here"
# pytest itself puts the variables in. A run that stops early would leave tests with no outcome.
report='$FLIGHTDECK_REPORTS/pytest-$FLIGHTDECK_PYTHON.xml'
export PYTEST_ADDOPTS="--junitxml=$report --continue-on-collection-errors --maxfail=0 ${PYTEST_ADDOPTS-}"
hook=$(printf %s "$here/node.cjs" | sed 's/["\\]/\\&/g')
export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }--require \"$hook\""
export NEXTEST_STATUS_LEVEL=skip
exec "$@"
