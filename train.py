"""`python train.py KEY=VALUE ...` is `roadzoo train KEY=VALUE ...`."""

import sys

from zoo.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
