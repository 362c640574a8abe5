"""200 kills of a real-time session, each followed by `resume`. It takes about 15 minutes."""

import sys
import tempfile
from pathlib import Path

from hardware import lsl
from tests.rig.kills import kill_and_resume

if __name__ == "__main__":
    lsl.configure()
    with tempfile.TemporaryDirectory() as data:
        print(kill_and_resume(Path(data), int(sys.argv[1]) if sys.argv[1:] else 200, seed=2))
