"""The tables of choices.sh, as branches of a shell's `case`."""

import itertools
import re

PATHS = {"DIR", "DST", "FILE", "PATH", "SOURCE", "SRC"}


def choices_for(word):
    """What may stand where a synopsis has @word."""
    word = word.strip("[].")
    if re.fullmatch(r"[a-z][a-z|-]*", word):
        return word.split("|")
    if word.startswith("NAME"):
        return ["@names"]
    return ["@files"] if word in PATHS else []


def argument_choices(command):
    """By COMMAND/ACTION/POSITION. ACTION is the first argument if that is a fixed word, or else *."""
    table = {}
    for form in command.synopsis.split(" | "):
        words = itertools.takewhile(lambda w: not re.match(r"\[?(-|OPTION)", w), form.split())
        slots = [choices_for(word) for word in words]
        actions = [word for word in slots[0] if word[0] != "@"] if slots else []
        for position, choices in enumerate(slots, 1):
            for action in actions if actions and position > 1 else ["*"]:
                table.setdefault(f"{command.name}/{action}/{position}", []).extend(choices)
    return table


def branches(table):
    return [f"    {key}) echo {' '.join(words)} ;;" for key, words in table.items() if words]


def tables(commands):
    arguments, options, values = {}, {}, {}
    for command in commands:
        arguments |= argument_choices(command)
        options[command.name] = [option.name for option in command.options]
        for option in (option for option in command.options if option.value):
            for name in filter(None, [option.short, option.name]):
                values[f"{command.name}/{name}"] = ["@files" if option.value in PATHS else "@text"]
    return {
        "commands": [" ".join(command.name for command in commands)],
        "arguments": branches(arguments),
        "options": branches(options),
        "values": branches(values),
    }
