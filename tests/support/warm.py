"""Compile the kernels once, before the tests' processes would each do it."""

from scoring.engine import Engine
from streamer.garbage import collect_rarely

if __name__ == "__main__":
    collect_rarely()
    Engine().warm()
