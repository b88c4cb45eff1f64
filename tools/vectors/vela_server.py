"""Compiles with whichever Vela is on its path. Importing Vela costs more than most compilations.

Each line of its input is a JSON list: a folder with source.tflite, then Vela's options. It answers
with an empty line once that compilation has ended, in a child process that is free to abort.
"""

import json
import os
import signal
import sys

from ethosu.vela import vela
from ethosu.vela.architecture_features import ArchitectureFeatures

_TIME_LIMIT_SECONDS = 300


def _skip_unused_table() -> None:
    """Vela up to 3.10 spends seconds on a table that it never reads. A reader would now crash."""
    if hasattr(ArchitectureFeatures, "generate_block_config_map"):
        ArchitectureFeatures.generate_block_config_map = lambda *_: None
        del ArchitectureFeatures.get_block_config


def main() -> None:
    _skip_unused_table()
    for line in sys.stdin:
        folder, *options = json.loads(line)
        child = os.fork()
        if child == 0:
            try:
                os.chdir(folder)
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                signal.alarm(_TIME_LIMIT_SECONDS)
                vela.main(["source.tflite", "--output-dir", ".", "--enable-debug-db", *options])
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        print(flush=True)


if __name__ == "__main__":
    main()
