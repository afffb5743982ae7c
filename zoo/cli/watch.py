"""`roadzoo watch`: samples in as they happen, a JSON line out for each prediction."""

import contextlib
import io
import signal
import sys
from typing import cast

import zoo
from zoo.cli import MODEL_HELP, add_alarm_rate, complain, data_settings, parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("watch")
    parser.epilog = (
        'Each input line is a row: JSON, as in {"time_s": 0.01, "acc_x": 0.2, ...}, or CSV after a '
        "header line. The default source is standard input."
    )
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("settings", nargs="*", metavar="data.KEY=VALUE", help="as for predict")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--udp", type=int, metavar="PORT", help="listen on this port; 0: a free one"
    )
    source.add_argument("--replay", metavar="FILE", help="play a recording back")
    parser.add_argument("--host", default="127.0.0.1", help="where --udp listens (%(default)s)")
    parser.add_argument(
        "--speed", type=float, help="of --replay; 1 is real time (default: at once)"
    )
    parser.add_argument("--max-senders", type=int, default=64, metavar="N", help="(%(default)s)")
    add_alarm_rate(parser)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    options = parser.parse_intermixed_args(arguments)
    settings, others = data_settings(options.settings)
    if others:
        parser.error(f"{others[0]} is no data setting; to play a file, use --replay")
    if not 0 <= (options.udp or 0) < 2**16 or options.max_senders < 1:
        parser.error("--udp takes a port up to 65535, and --max-senders a number from 1")
    if options.speed is not None and not (options.speed > 0 and options.replay):
        parser.error("--speed takes a number above 0, and needs --replay")

    from zoo.inference import feeds
    from zoo.inference.model import SIMULATED
    from zoo.inference.watcher import Watcher
    from zoo.runtime.progress import Progress

    model = zoo.load(options.model, options.device)
    model = model.reading(options.alarms_per_hour, **settings)
    progress, watcher = Progress(), Watcher(model, options.max_senders, _write, complain)
    if model.simulated:
        progress.say(SIMULATED)
    for text in (said := model.task.on_threshold(watcher.notes)):
        progress.say(text)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:  # how it ends
        stack.callback(signal.signal, signal.SIGTERM, before)
        if options.udp is not None:
            listener = stack.enter_context(feeds.listen(options.host, options.udp))
            progress.say("Listening on {}:{}.".format(*listener.getsockname()))
            feeds.from_udp(listener, watcher)
        elif options.replay:
            feeds.from_file(options.replay, options.speed, watcher)
        else:
            feeds.from_lines(cast(io.BufferedIOBase, sys.stdin.buffer), "stdin", watcher)
    progress.say(f"Read {watcher.rows:,} rows and wrote {watcher.predictions:,} predictions.")
    progress.list_notes(watcher.notes)
    for text in model.task.on_threshold(watcher.notes):  # now for the sensors that came
        if text not in said:
            progress.say(text)
    failed = watcher.refused or not watcher.rows
    failed |= any(what.startswith("seconds unwatched") for what in +watcher.notes)
    if options.udp is None and failed and not watcher.predictions:
        complain("The input held no rows that the model could use.")
        return 1
    return 0


def _write(lines: str) -> None:
    sys.stdout.write(lines)
    sys.stdout.flush()
