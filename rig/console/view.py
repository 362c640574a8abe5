"""`choicerig view`: open the viewer, or with no screen, write a picture or a movie of it."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from analysis.outputs import check_output
from hardware.display import has_screen
from rig.console.app import load_qt
from rig.console.playback import Playback
from rig.errors import UserError

if TYPE_CHECKING:
    from rig.console.viewer import Viewer

_PICTURES = (".png", ".jpg", ".jpeg")
_PALETTE = "split[a][b];[a]palettegen=stats_mode=diff[p];[b][p]paletteuse=dither=none"
_MOVIES = {".mp4": ("libx264", "yuv420p", []), ".gif": ("gif", "pal8", ["-vf", _PALETTE])}
_SIZE_PX = 960, 640
_FRAMES_PER_S = 25


def view(folder: Path, attempt: int | None, only: str, out: Path | None, count: int) -> None:
    """Begin at this attempt, or at the first that passes `only`. A movie has `count` of them."""
    if out and out.suffix.lower() not in (*_PICTURES, *_MOVIES):
        raise UserError(f"--out takes a name that ends in {', '.join((*_PICTURES, *_MOVIES))}.")
    if out:
        check_output(out)
    elif not has_screen():
        raise UserError("There is no screen for the viewer. Use --out trial.png, or trial.mp4.")
    playback = Playback(folder)
    if (attempt or 0) > (last := playback.rows[-1]["attempt"]):
        raise UserError(f"--trial counts the rows of trials.csv, and this session has {last:,}.")
    chosen = [n for n in playback.matching(only) if playback.rows[n]["attempt"] >= (attempt or 0)]
    if not chosen:
        raise UserError(f"No attempt {f'from {attempt} on ' if attempt else ''}passes: {only}")
    load_qt(offscreen=out is not None)
    from PyQt6.QtWidgets import QApplication

    from rig.console import theme
    from rig.console.viewer import Viewer

    app = QApplication.instance() or QApplication(["choicerig"])
    assert isinstance(app, QApplication)
    theme.apply(app)
    viewer = Viewer(playback, only, controls=out is None)
    viewer.resize(*_SIZE_PX if out else (1200, 740))
    viewer.open(chosen[0])
    if out is None:
        viewer.show()
        app.exec()
        return
    with closing(viewer):
        out.parent.mkdir(parents=True, exist_ok=True)
        out.touch()  # so that a path that cannot be written is named, and at once
        if out.suffix.lower() in _PICTURES:
            viewer.move_to(viewer.t, trail_s=viewer.t - viewer.clip.row["start_s"])
            if not viewer.grab().save(str(out)):
                raise UserError(f"{out} could not be written. Check the free space.")
        else:
            _write_movie(viewer, chosen[:count], out)
    print(f"Wrote {out}")


def _write_movie(viewer: "Viewer", indices: Sequence[int], out: Path) -> None:
    from imageio_ffmpeg import write_frames
    from PyQt6.QtGui import QImage
    from rich.console import Console
    from rich.progress import track

    codec, pixels, options = _MOVIES[out.suffix.lower()]
    viewer.setFixedSize(*_SIZE_PX)
    size = viewer.grab().size()
    writer = write_frames(
        str(out.resolve()),
        (size.width(), size.height()),
        pix_fmt_in="rgba",
        pix_fmt_out=pixels,
        fps=_FRAMES_PER_S,
        quality=8 if codec == "libx264" else None,
        codec=codec,
        output_params=options,
        ffmpeg_log_level="error",
    )
    with closing(writer):
        writer.send(None)
        for index in track(indices, "Drawing", console=Console(stderr=True), transient=True):
            viewer.open(index)
            for t in np.arange(*viewer.clip.span_s, 1 / _FRAMES_PER_S).tolist():
                viewer.move_to(t)
                image = viewer.grab().toImage().convertToFormat(QImage.Format.Format_RGBA8888)
                if bits := image.constBits():
                    writer.send(bits.asstring(image.sizeInBytes()))
