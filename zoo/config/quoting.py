"""Overrides as people type them, rewritten so that Hydra's grammar accepts them.

That grammar takes only ASCII outside quotes, and never allows quotes in a key.
"""

import re
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

_WORDS = ("null", "true", "false", "inf", "nan")  # which Hydra would not take as text
_NAMING = re.compile(r"\+*(data\.|sampler\.(exclude|channels)$|task\.allow$)")  # hold headers
_CHANNEL = re.compile(r"(\+*data\.(?:columns|units)\.)(.+)")
_ITEM = re.compile(r"""(?:"(?:\\.|[^"])*"|'(?:\\.|[^'])*')(?=\s*(?:,|$))|(?:\([^()]*\)|[^,])+""")


def quoted(text: str) -> str:
    """Text as the value of an override, in quotes unless it is plain."""
    if re.fullmatch(r"[A-Za-z_./~][\w./-]*", text, re.ASCII) and text.lower() not in _WORDS:
        return text
    return QuotedString(text.replace("${", r"\${"), Quote.double).with_quotes()


def for_hydra(argument: str) -> str:
    """`data.fatal=[Óbito]` becomes `data.fatal=["Óbito"]`. What Hydra can read stays as it is."""
    key, equals, value = argument.partition("=")
    if not equals or key.startswith("-") or (argument.isascii() and not _NAMING.match(key)):
        return argument
    if channel := _CHANNEL.fullmatch(key):
        key = channel[1] + re.sub(r"[^A-Za-z0-9_]", lambda c: f"_U{ord(c[0]):X}_", channel[2])
    if _is_readable(value):
        return f"{key}={value}"
    is_list = value.startswith("[") and value.endswith("]")
    items = [item.strip() for item in _ITEM.findall(value[1:-1] if is_list else value)]
    value = ",".join(item if _is_readable(item) else quoted(item) for item in items)
    return f"{key}=[{value}]" if is_list else f"{key}={value}"


def with_typed_keys(values: Any) -> Any:
    """Nested settings, with the keys that `for_hydra` changed as they were typed."""
    if not isinstance(values, dict):
        return values
    return {
        re.sub(r"_U([0-9A-F]{2,5})_", lambda code: chr(int(code[1], 16)), key)
        if isinstance(key, str)
        else key: with_typed_keys(value)
        for key, value in values.items()
    }


def _is_readable(value: str) -> bool:
    try:
        OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return False
    return True
