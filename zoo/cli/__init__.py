"""The `roadzoo` command. Each subcommand is a module with `main(arguments)`, imported when used."""

import argparse
import importlib
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from zoo import ResultWarning, UserError, __version__

COMMANDS = {
    "inspect": "say what some files hold, and how to train on them",
    "train": "train a model and score it on held-out groups",
    "predict": "run a trained model on recordings",
    "evaluate": "score a trained model on new labelled data",
    "calibrate": "measure a model's false alarms on your own ordinary driving",
    "report": "compare runs on one page, and as CSV, Markdown and LaTeX",
    "tune": "search for settings on validation data, then train the best",
    "watch": "predict live, from standard input or UDP",
    "export": "write a whole model as one ONNX file",
    "publish": "put a model on the Hugging Face Hub",
    "fetch": "download weights beforehand, or write a ready model for use offline",
    "simulate": "write a task's simulated data as files",
    "list": "show the ready models, tasks, models and data sources, or a task's scores",
    "ready": "build the ready models from the public data, or check them",
}
MODEL_HELP = "a ready model's name, a model folder, or hf://OWNER/NAME[@REVISION]"
_QUOTED = r""" "(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*' """.strip()


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="roadzoo",
        description="A transfer-learning model zoo for road safety.",
        epilog="commands:\n" + "\n".join(f"  {name:10}{text}" for name, text in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"roadzoo {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="see COMMAND --help")
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    module = "listing" if command == "list" else command  # a submodule `list` would hide the type
    from zoo.runtime.process import prepare_process

    prepare_process()
    try:
        # The commands say these things in their own words.
        with warnings.catch_warnings(action="ignore", category=ResultWarning):
            code = int(importlib.import_module(f"zoo.cli.{module}").main(arguments[1:]))
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # as after `| head`, which has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        complain(error)
        return 1
    except MemoryError:
        complain("Out of memory. Use less data at once, or a longer sampler.stride_s.")
        return 1
    except KeyboardInterrupt:
        complain("Interrupted.")
        return 130


def complain(problem: object) -> None:
    print(f"roadzoo: {problem}", file=sys.stderr)


def parser_for(command: str) -> argparse.ArgumentParser:
    description = f"{COMMANDS[command][0].upper()}{COMMANDS[command][1:]}."
    return argparse.ArgumentParser(prog=f"roadzoo {command}", description=description)


def add_alarm_rate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--alarms-per-hour",
        type=float,
        metavar="N",
        help="for a model on driving: the threshold that gave so many false alarms",
    )


def data_settings(arguments: list[str]) -> tuple[dict[str, Any], list[str]]:
    """Arguments such as `data.columns.time=t` as a reader's settings, and all the others."""
    settings: dict[str, Any] = {}
    others = []
    for argument in arguments:
        if argument.startswith("data="):
            settings["kind"] = argument.removeprefix("data=")
        elif not (match := re.fullmatch(r"\+?data\.(\w+)(?:\.([^=]+))?=(.*)", argument)):
            others.append(argument)
        elif match[3].startswith("[") and not match[2]:
            items = re.findall(rf"\s*({_QUOTED}|[^,]+)", match[3][1:].removesuffix("]"))
            settings[match[1]] = [_unquoted(item.strip()) for item in items]
        else:
            value = None if match[3] == "null" else _unquoted(match[3])
            if match[2]:
                settings.setdefault(match[1], {})[match[2]] = value
            else:
                settings[match[1]] = value
    return settings, others


def _unquoted(text: str) -> str:
    """As Hydra reads it, so that one setting serves `train` and the other commands."""
    if not re.fullmatch(_QUOTED, text):
        return text
    # Backslashes are doubled only before a quote.
    inner = re.sub(rf"(\\+)(?={text[0]})", lambda run: run[1][: len(run[1]) // 2], text[1:])
    return inner[:-1].replace("\\${", "${")
