"""`python -m emberview` runs the command, also where its folder is not on PATH."""

import os
import sys

from emberview import binary

os.execv(binary(), ["emberview", *sys.argv[1:]])
