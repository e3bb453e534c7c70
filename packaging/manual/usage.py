"""Reads what the programs print for --help, which is the one source of commands and options."""

import os
import re
import subprocess
from dataclasses import dataclass

ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C.UTF-8"}
OPTION = re.compile(r"  (?:(-\w), | {4})?(--[a-z0-9-]+)(?:[ =](\S+))? +(\S.*)")


@dataclass(frozen=True)
class Option:
    short: str | None
    name: str
    value: str | None
    meaning: str


@dataclass
class Command:
    name: str
    synopsis: str
    summary: str
    options: list[Option]
    example: str


def ask(*argv):
    return subprocess.check_output([*argv, "--help"], text=True, env=ENVIRONMENT)


def options_in(text):
    options = []
    for line in re.findall(r"^ +-.*", text, re.MULTILINE):
        match = OPTION.fullmatch(line)
        if match is None:
            raise SystemExit(f"cannot read this option of a --help text: {line}")
        options.append(Option(*match.groups()))
    return options


def read_command(client, name):
    text = ask(client, name)
    usage, summary = text.split("\n\n")[:2]
    synopsis = usage.removeprefix(f"Usage: workspace {name}").strip()
    return Command(name, synopsis, summary, options_in(text), text.split("Example:\n")[1].strip())


def read_commands(client):
    names = re.findall(r"^  ([a-z-]+)  ", ask(client), re.MULTILINE)
    return [read_command(client, name) for name in names]
