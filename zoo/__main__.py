"""`python -m zoo` is the `roadzoo` command."""

import sys

from zoo.cli import main

sys.exit(main())
