#!/usr/bin/env bash
# What the examples share: a build, a state folder that is removed at the end, and the means to show
# a command and check its output. It is sourced.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
packaging/setup

PATH=$PWD/build:$PATH
WORKSPACED_HOME=$(mktemp -d "${TMPDIR:-/var/tmp}/workspaced-example.XXXXXX")
export WORKSPACED_HOME WORKSPACED_SERVER=local WORKSPACED_TOKEN=
trap 'workspace daemon stop && rm -rf "$WORKSPACED_HOME"' EXIT
echo '{"ssh": {"listen": "127.0.0.1:0"}, "egress": {"setup": []}}' >"$WORKSPACED_HOME/config.json"

step() {
    printf '\n== %s\n' "$1"
}

# show COMMAND...: prints it and runs it, and keeps its output for `expect`.
show() {
    local word line='$' status=0
    for word in "$@"; do
        if [[ $word = *' '* ]]; then line+=" '$word'"; else line+=" $word"; fi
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
