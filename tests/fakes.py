"""Small made-up data, in the real file layouts."""

import numpy as np
import pandas as pd

from datamodules.recordings import CATEGORY, Categories, Recording
from datamodules.samplers.windows import WindowSampler

EVENT_TABLE = "100CarEventVideoReducedData_v1_5.txt"
CONTEST_LOG = """\
车号,采集时间,加速踏板位置,制动踏板状态,整车钥匙状态,低压蓄电池电压,车速
7,2020-11-29 23:59:56,10.0,未踩,ON,13.96,30.125
7,2020-11-29 23:59:58,0.0,踩下,ON,13.91,12.5
7,2020-11-30 00:00:00,0.0,踩下,OFF,,0.0
"""


def clip(event, rows=220, conflict=180, first_sync=1000):
    """A 100-Car series: a lead car closes in and the driver brakes, hardest at row `conflict`."""
    random = np.random.default_rng(event)
    time_s = np.arange(rows) / 10
    danger = np.exp(-(((time_s - conflict / 10) / 2) ** 2))
    table = np.zeros((rows, 79))
    table[:, 0], table[:, 1], table[:, 2] = event, first_sync + np.arange(rows), time_s
    table[:, 3] = 20 * (1 - danger) + random.normal(0, 1, rows)
    table[:, 4] = 30 + random.normal(0, 1, rows)
    table[:, 6], table[:, 8] = random.normal(0, 1, rows), random.normal(0, 0.01, rows)
    table[:, 9] = -0.4 * danger + random.normal(0, 0.02, rows)
    table[conflict, 9] = -0.9
    table[:, 20], table[:, 34], table[:, 48] = 5, 100 - 70 * danger, -20 * danger
    table[:, 77] = danger > 0.5
    return pd.DataFrame(table.round(4))


def write_clip(frame, path):
    frame.to_csv(path, header=False, index=False, na_rep=".", float_format="%.10g")
    return path


def write_study(folder, vehicles=15):
    """Two clips for each vehicle, and the event table."""
    folder.mkdir(exist_ok=True)
    lines = []
    for n in range(2 * vehicles):
        event, conflict = 8000 + n, 150 + 7 * n % 50
        write_clip(clip(event, conflict=conflict), folder / f"HundredCar_Public_{event}.txt")
        start, end = 1000 + conflict - 15, 1000 + conflict + 10
        lines.append(f"{event}\t{1000 + n // 2}\t{start}\t{end}\tNear-Crash\tsome, text\n")
    (folder / EVENT_TABLE).write_text("".join(lines))
    return folder


def recording(time_s, name="r", events=None, **signals):
    """At 1 Hz. Lists of strings become categories; without signals, `x` is the row's time."""
    time_s = np.asarray(time_s, float)
    columns, units = {}, {}
    for channel, values in (signals or {"x": time_s}).items():
        if isinstance(values[0], str):
            codes, names = pd.factorize(np.array([v or None for v in values], object))
            columns[channel], units[channel] = Categories(codes, tuple(names)), CATEGORY
        else:
            columns[channel], units[channel] = np.asarray(values, np.float32), "m"
    return Recording(name, time_s, columns, units, 1.0, name, events)


def sampler(window_s=3, stride_s=1, max_gap_s=2, first_end_s=None, **changes):
    spans = {"window_s": window_s, "stride_s": stride_s, "first_end_s": first_end_s}
    plain = {"kind": "windows", "resample": "hold", "gravity": False, "exclude": ()}
    plain |= dict.fromkeys(["rate_hz", "min_rate_hz", "channels", "train_stride_s"])
    return WindowSampler(**spans, max_gap_s=max_gap_s, **plain | changes)


def motion(seconds=12, rate_hz=100, start_s=0):
    """A walk with the phone tilted, in our own column names."""
    time_s = start_s + np.arange(round(seconds * rate_hz)) / rate_hz
    step, stride = np.sin(2 * np.pi * 1.8 * time_s), np.cos(np.pi * 1.8 * time_s)
    columns = [
        time_s,
        1 + step,
        6 + stride,
        7.7 + 2 * step,
        0.2 * step,
        0.9 * stride,
        0.1 + 0.05 * step,
    ]
    names = ["time_s", "acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z"]
    return pd.DataFrame(dict(zip(names, columns, strict=True)))


def phyphox(frame, ios=False, pause_s=None):
    """The tables of an export, by file name."""
    tables = {}
    for sensor, title, word, unit in (
        ("acc", "Accelerometer", "Acceleration", "m/s^2"),
        ("gyro", "Gyroscope", "Gyroscope", "rad/s"),
    ):
        names = {f"{sensor}_{a}": f"{a.upper() if ios else f'{word} {a}'} ({unit})" for a in "xyz"}
        tables[title] = frame[["time_s", *names]].rename(columns={"time_s": "Time (s)", **names})
    events = [
        ("START", 0),
        *[("PAUSE", pause_s), ("START", pause_s)] * bool(pause_s),
        ("PAUSE", 99),
    ]
    return tables | {"meta/time": pd.DataFrame(events, columns=["event", "experiment time"])}


def sensor_logger(frame, platform="android", standardised=False):
    def table(values):
        clock = {
            "time": (1.7e18 + frame["time_s"] * 1e9).astype(int),
            "seconds_elapsed": frame["time_s"],
        }
        return pd.DataFrame(clock | dict(zip("zyx", values.T[::-1], strict=True)))

    sign = -1 if platform == "ios" and not standardised else 1
    acc = frame.filter(like="acc").to_numpy()
    gravity = np.broadcast_to([1, 6, 7.7], acc.shape)
    return {
        "Accelerometer": table(sign * (acc - gravity)),
        "Gravity": table(sign * gravity),
        "Gyroscope": table(frame.filter(like="gyro").to_numpy()),
        "Metadata": pd.DataFrame({"platform": [platform], "standardisation": [standardised]}),
    }


def write_export(tables, folder, **dialect):
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(folder / f"{name}.csv", index=False, **dialect)
    return folder


def knocks(count=6):
    """A phone at rest that is knocked every 2 s, each time from another side."""
    time_s = np.arange(200 * count + 100) / 100
    since_s, number = (time_s + 1) % 2, (time_s + 1) // 2
    ringing = 6 * np.exp(-8 * since_s) * np.sin(25 * since_s) * (number > 0)
    turns = [np.cos(number), np.sin(number), 0.2, 0.01 * number, 0.02, 0.1 * np.cos(3 * number)]
    names = ["acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z"]
    return pd.DataFrame(
        {"time_s": time_s} | {n: ringing * t for n, t in zip(names, turns, strict=True)}
    )


def accidents(count=12):
    rows = np.arange(count)
    columns = {
        "date": [f"2024-{1 + n % 12:02}-{1 + 2 * n % 28:02}" for n in rows],
        "time": [f"{5 * n % 24}:10" for n in rows],
        "latitude": 46 + rows / 7,
        "longitude": 9 - rows / 5,
        "type": np.array(["side", "pedestrian", "head-on"])[rows % 3],
        "road": np.array(["street", "primary"])[rows % 2],
        "weather": "rain",
        "people": 1 + rows % 4,
        "vehicles": 1 + rows % 2,
    }
    return pd.DataFrame(columns)
