"""Which values of a table's outcome column mean a death."""

import re
from collections.abc import Collection, Sequence

_YES = ("yes", "y", "true", "fatal", "lethal", "sim")
_NO = ("no", "n", "false", "non-fatal", "non_fatal", "nonfatal", "not fatal", "not-lethal", "não")
_DEATH = re.compile(r"fatal|lethal|kill|death|dead|died|deceas|mort|óbito|muert|tué|tödl|getöt")
_NEGATED = re.compile(r"\b(no|not|sem|sin|sans|não|nicht|ohne|without)\b|\bnon")
_UNKNOWN = re.compile(r"unknown|not (known|recorded|reported)|ignorado|não informado|\W+")
_A_COUNT = re.compile(r"(?i)fatalities|fatals|deaths|killed|dead|mortos|muertos|tués")


def meanings(
    values: Sequence[str], fatal: Collection[str], survived: Collection[str]
) -> dict[str, bool]:
    """For each value whose meaning is known, whether it is a death."""
    if not fatal:
        known = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
        known |= {text: text != "0" for text in values if text.isdecimal()}
        return known | dict.fromkeys(survived, False)
    others = survived or [text for text in presumed_survived(values, fatal) if not _is_deadly(text)]
    return dict.fromkeys(others, False) | dict.fromkeys(fatal, True)


def presumed_survived(values: Sequence[str], fatal: Collection[str]) -> list[str]:
    return [text for text in values if text not in fatal and not _UNKNOWN.fullmatch(text)]


def doubtful(values: Sequence[str], fatal: Collection[str], header: str) -> list[str]:
    """Values that are not listed as fatal, but read like a death."""
    counts = bool(_A_COUNT.search(header)) and "0" in values and "0" not in fatal
    words = [re.escape(text) for text in fatal if len(text) > 3]
    return [
        text
        for text in presumed_survived(values, fatal)
        if _is_deadly(text, *words) or (counts and text.isdecimal() and text != "0")
    ]


def _is_deadly(text: str, *words: str) -> bool:
    said = _DEATH.search(text) or any(re.search(word, text) for word in words)
    return bool(said) and not _NEGATED.search(text)
