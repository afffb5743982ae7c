"""Python values as the overrides of a command line."""

import json
import re
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from datamodules.errors import UserError
from zoo.config.groups import conf_dir
from zoo.config.quoting import quoted as quoted


def spell(value: object) -> str:
    """A value as an override writes it."""
    return value if isinstance(value, str) else json.dumps(value).replace('"', "").replace(" ", "")


def with_keywords(overrides: Sequence[str], settings: Mapping[str, object]) -> list[str]:
    """Overrides and keywords, as the command line would have them."""
    words = list(overrides)
    for key, value in settings.items():
        value = fspath(value) if isinstance(value, PathLike) else value
        if not isinstance(value, str):
            try:
                value = json.dumps(value, ensure_ascii=False)
            except TypeError:
                raise UserError(
                    f"{key} takes text, a number or a list, not {type(value).__name__}. For "
                    "arrays, use zoo.Classifier or zoo.Regressor."
                ) from None
        elif not (conf_dir() / key).is_dir():
            value = quoted(value)
        words.append(f"{key}={value}")
    return words


def as_overrides(prefix: str, settings: Mapping[str, Any], known: Mapping[str, Any]) -> list[str]:
    """Nested settings as a command line gives them. A key that is not `known` gets its `+`."""

    def written(value: object) -> str:
        if isinstance(value, list):
            return f"[{','.join(map(written, value))}]"
        plain = not isinstance(value, str) or re.fullmatch(r"0|[1-9]\d*(\.\d*[1-9])?", value)
        return spell(value) if plain else quoted(str(value))

    words = []
    for key, value in settings.items():
        if isinstance(value, Mapping):
            words += as_overrides(f"{prefix}.{key}", value, known.get(key) or {})
        else:
            words.append(f"{'' if key in known else '+'}{prefix}.{key}={written(value)}")
    return words
