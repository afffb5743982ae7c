"""Which values of a table's outcome column mean a death."""

import re
from collections.abc import Collection, Sequence

from datamodules.tables.cells import plain_code
from datamodules.tables.headers import words

_YES = ("yes", "y", "true", "fatal", "lethal", "sim")
_NO = ("no", "n", "false", "non-fatal", "non_fatal", "nonfatal", "not fatal", "not-lethal", "não")
_DEATH = re.compile(
    r"fata[li]|lethal|kill|death|dead|died|deceas|mort|[oó]bito|muert|fallec|tué|tödl|getöt"
    r"|사망|死亡|погиб|смерт"
)
_NEGATED = re.compile(r"\b(no|not|sem|sin|sans|não|nicht|ohne|without|без)\b|\bnon")
_UNKNOWN = re.compile(r"unknown|not (known|recorded|reported)|ignorado|não informado|\W+")
_A_COUNT = re.compile(r"(?i)fatalities|fatals|deaths|killed|dead|mortos|muertos|tués")
# Searched in the `words` of a header.
DEATHS = (
    r"\b(fatal(s|ity|ities)?|deaths?|killed|dead(?! (time|band|zone|reck))|mort[oi]s?|[oó]bitos"
    r"|muertos|fallecid[oa]s|tu[eé]s|getötete|tote|doden)\b|사망|死者|死亡|погиб"
)
SEVERITY = (
    r"sever|outcome|\bgrav(edad|idade|it[eéà])?\b|schwere|lesividad|acclass|classifica"
    r"|사고내용|事故内容|тяжест"
)


def spelling(text: str) -> str:
    """A spreadsheet or pandas may write the code 116 as 116.0, or as 1.16E+02."""
    text = plain_code(text) if "+" in text else text
    text = " ".join(text.casefold().split())
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text) if text.endswith("0") else text


def are_grades(values: Sequence[str], header: str) -> bool:
    """Whether numbers are codes of a severity, as opposed to counts of the dead."""
    named = re.search(SEVERITY, words(header)) and not re.search(DEATHS, words(header))
    return bool(named) and any(text.isdecimal() and int(text) > 1 for text in values)


def is_of_a_person(header: str) -> bool:
    """Whether a column of a table of persons or vehicles is named like the harm to them."""
    harm = r"injur|inj\b|\binj|wound|ferid|herid|bless|verletz|hospital|estado f[ií]sico"
    named = words(header).replace("classifica", "")  # vehicles have a classification too
    return re.search(f"{DEATHS}|{SEVERITY}|{harm}", named) is not None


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
    listed = [re.escape(text) for text in fatal if len(text) > 3]
    return [
        text
        for text in presumed_survived(values, fatal)
        if _is_deadly(text, *listed) or (counts and text.isdecimal() and text != "0")
    ]


def _is_deadly(text: str, *listed: str) -> bool:
    said = _DEATH.search(text) or any(re.search(word, text) for word in listed)
    return bool(said) and not _NEGATED.search(text)
