"""The parts of the man pages that come from --help and from the manual's tables, as roff."""

import re

SETTINGS = re.compile(
    r"^\| Key(?: in `(\w+)` of config.json)? \| Default \| (.*) \|\n.*\n((?:\|.*\n)+)", re.MULTILINE
)


def literal(text):
    for plain, escaped in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("~", r"\(ti")]:
        text = text.replace(plain, escaped)
    return re.sub(r"[^\0-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)


def prose(text):
    """Of Markdown, it knows code and links."""
    text = re.sub(r"\[([\w-]+\.md)\]\(.*?\)", r"\1", text)
    text = re.sub(r"\[([^]]+)\]\(([\w-]+\.md).*?\)", r"\1 (\2)", text)
    text = re.sub(r"\[([^]]+)\]\(#.*?\)", r"\1", text)
    return r"\&" + re.sub(r"`([^`]+)`", r"\\fB\1\\fR", literal(text))


def describe_options(options):
    lines = []
    for option in options:
        names = ", ".join(rf"\fB{literal(name)}\fR" for name in (option.short, option.name) if name)
        value = rf" \fI{literal(option.value)}\fR" if option.value else ""
        lines += [".TP", names + value, prose(option.meaning + ".")]
    return lines


def common_options(commands):
    return [each for each in commands[0].options if all(each in c.options for c in commands)]


def describe_commands(commands):
    common = common_options(commands)
    lines = []
    for command in commands:
        lines += [f".SS {literal(command.name)}"]
        lines += [rf"\fBworkspace {literal(command.name)}\fR {literal(command.synopsis)}".strip()]
        lines += [".PP", prose(command.summary)]
        lines += describe_options(each for each in command.options if each not in common)
        lines += [".PP", "Example:", rf"\fB{literal(command.example)}\fR"]
    return lines


def describe_settings(manual):
    """@manual is the text of all pages. A row with no default only points to another table."""
    entries = {}
    for section, heading, rows in SETTINGS.findall(manual):
        for row in rows.splitlines():
            keys, default, meaning = (cell.strip() for cell in re.split(r"(?<!\\)\|", row)[1:4])
            keys = re.sub(r"`([^`]+)`", rf"`{section}.\1`", keys) if section else keys
            meaning = meaning if heading == "Meaning" else f"{heading}: {meaning}"
            if default:
                entries.setdefault(
                    keys, [prose(meaning + "."), ".br", prose(f"Default: {default}")]
                )
    return [line for keys in sorted(entries) for line in [".TP", prose(keys), *entries[keys]]]
