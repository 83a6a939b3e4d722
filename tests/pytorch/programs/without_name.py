"""without_name.py PATH PROGRAM...: runs a program as if its libraries lacked one private name."""

import runpy
import sys

from cuwhy.compat import names

look_up, hidden = names.look_up, sys.argv[1]


def look_up_others(path):
    if path == hidden:
        raise AttributeError(path)
    return look_up(path)


names.look_up = look_up_others
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
