"""The impact paper's twelve classes: where a vehicle is pushed, and which way."""

from typing import NamedTuple


class Segment(NamedTuple):
    code: str  # the paper's
    place: tuple[int, int]  # right and forward, in halves of the width and length
    direction: tuple[int, int]


SEGMENTS = {
    "front": Segment("F", (0, 1), (0, -1)),
    "back": Segment("B", (0, -1), (0, 1)),
    "left": Segment("L", (-1, 0), (1, 0)),
    "right": Segment("R", (1, 0), (-1, 0)),
    "front_left": Segment("FL", (-1, 1), (1, -1)),
    "front_right": Segment("FR", (1, 1), (-1, -1)),
    "back_left": Segment("BL", (-1, -1), (1, 1)),
    "back_right": Segment("BR", (1, -1), (-1, 1)),
    "front_left_from_back": Segment("FLB", (-1, 1), (1, 1)),
    "front_right_from_back": Segment("FRB", (1, 1), (-1, 1)),
    "back_left_from_front": Segment("BLF", (-1, -1), (1, -1)),
    "back_right_from_front": Segment("BRF", (1, -1), (-1, -1)),
}
