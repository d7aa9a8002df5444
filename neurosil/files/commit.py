"""The renames that put finished files in place. This runs as a program, in a session of its own.

Several renames cannot be one step. But killing the command does not kill this, so a folder never stays half new.
It reads its steps from standard input, and does nothing unless it gets them all.
"""

import contextlib
import json
import os
import sys

if __name__ == "__main__":
    try:
        for action, *paths in json.load(sys.stdin):
            if action == "move":
                os.replace(*paths)  # noqa: PTH105 - pathlib would double the time that this takes to start
            else:
                with contextlib.suppress(OSError):
                    (os.unlink if action == "delete" else os.rmdir)(*paths)
    except OSError as error:
        sys.exit(error.strerror)
