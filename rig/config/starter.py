"""A lab's own copies of the bundled files."""

import re
from collections.abc import Iterator
from pathlib import Path

from rig.config.files import bundled


def copy_starter_files(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Yields each file, and whether it was written. The protocols point at the copied tasks."""
    configs = bundled("rig")["virtual"].parent.parent
    examples = sorted(configs.glob("examples/*.toml"))
    kinds = {
        "rigs": [*bundled("rig").values(), *examples],
        "protocols": list(bundled("protocol").values()),
        "tasks": list(bundled("task").values()),
        "cohorts": sorted(configs.glob("cohorts/*.toml")),
    }
    for kind, sources in kinds.items():
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for source in sources:
            target = folder / kind / source.name
            new = not target.exists()
            if new:
                text = source.read_text(encoding="utf-8")
                text = re.sub(r'(?m)^task = "(\w+)"', r'task = "../tasks/\1.py"', text)
                target.write_text(text, encoding="utf-8")
            yield target, new
