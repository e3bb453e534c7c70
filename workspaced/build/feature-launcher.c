#include "workspaced/build/feature-launcher.h"

const char ws_feature_launcher[] =
    "set -e\n"

    /* Features count on both files, by these names, and on every user being able to run theirs. */
    "rm -f devcontainer-features.env\n"
    "cat >devcontainer-features.env\n"
    "chmod -R 0755 .\n"
    "home_of() {\n"
    "    [ -f /etc/passwd ] || return 0\n"
    "    while IFS=: read -r name _ id _ _ home _ || [ -n \"$name\" ]; do\n"
    "        case $1 in \"$name\" | \"$id\") printf %s \"$home\"; return ;; esac\n"
    "    done </etc/passwd\n"
    "}\n"
    "export _CONTAINER_USER=\"${1%%:*}\" _REMOTE_USER=\"${2%%:*}\"\n"
    "export _CONTAINER_USER_HOME=\"$(home_of \"$_CONTAINER_USER\")\"\n"
    "export _REMOTE_USER_HOME=\"$(home_of \"$_REMOTE_USER\")\"\n"
    "printf '%s=\"%s\"\\n' _CONTAINER_USER \"$_CONTAINER_USER\" _REMOTE_USER \"$_REMOTE_USER\" \\\n"
    "    _CONTAINER_USER_HOME \"$_CONTAINER_USER_HOME\" _REMOTE_USER_HOME \"$_REMOTE_USER_HOME\" "
    "\\\n"
    "    >../devcontainer-features.builtin.env\n"

    /* Git on Windows checks scripts out with CRLF, and its editors add a byte order mark. Either
     * would fail with no more than "not found", as would a missing interpreter. */
    "(\n"
    "    cr=$(printf '\\r') mark=$(printf '\\357\\273\\277')\n"
    "    IFS= read -r line <install.sh || :\n"
    "    case $line in *\"$cr\" | \"$mark\"*)\n"
    "        echo 'install.sh was saved for Windows; converting the Feature'\\''s scripts' >&2\n"
    "        for file in ./*.sh ./*/*.sh; do\n"
    "            [ ! -f \"$file\" ] || sed -i \"1s/^$mark//; s/$cr\\$//\" \"$file\"\n"
    "        done\n"
    "        IFS= read -r line <install.sh || :\n"
    "    esac\n"
    "    set -f\n"
    "    case $line in '#!'*/*)\n"
    "        set -- ${line#??}\n"
    "        [ -x \"$1\" ] || { echo \"install.sh needs $1, which the image lacks\" >&2; exit 127; "
    "}\n"
    "    esac\n"
    ")\n"

    /* The options may have any name, PATH too. The shell itself runs a script with no #! line. */
    "(set -a; . ./devcontainer-features.env; ./install.sh </dev/null)\n"
    "rm -rf \"$PWD\"\n";
