#!/usr/bin/env bash
# What the examples share: a build, a state folder that is removed at the end, and the means to show
# a command and check its output. It is sourced.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

set_up() {
    packaging/setup
    PATH=$PWD/build:$PATH
    WORKSPACED_HOME=$(mktemp -d "${TMPDIR:-/var/tmp}/workspaced-example.XXXXXX")
    export WORKSPACED_HOME WORKSPACED_SERVER=local WORKSPACED_TOKEN='' WORKSPACED_IN_EXAMPLE=1
    trap 'workspace daemon stop && rm -rf "$WORKSPACED_HOME"' EXIT
    echo '{"ssh": {"listen": "127.0.0.1:0"}, "egress": {"setup": []}}' >"$WORKSPACED_HOME/config.json"
}

# tests/run sets up once for all examples, so that only the first stores the image and boots a template.
[ -n "${WORKSPACED_IN_EXAMPLE:-}" ] || set_up

step() {
    printf '\n== %s\n' "$1"
}

# show COMMAND...: prints it and runs it, and keeps its output for `expect`.
show() {
    local word line='$' status=0
    for word in "$@"; do
        if [[ $word = *[^[:alnum:]_./:=@~,-]* ]]; then line+=" '$word'"; else line+=" $word"; fi
    done
    echo "$line"
    output=$("$@" </dev/null) || status=$?
    [ -z "$output" ] || echo "$output"
    return "$status"
}

# expect PATTERN: the last output has a line that matches.
expect() {
    grep -qE -- "$1" <<<"$output" || {
        echo "FAILED: expected a line that matches: $1" >&2
        exit 1
    }
}

# exits STATUS COMMAND...: shows a command that must end with that status.
exits() {
    local status=0
    show "${@:2}" || status=$?
    [ "$status" = "$1" ] || {
        echo "FAILED: expected the exit status $1, not $status" >&2
        exit 1
    }
}
