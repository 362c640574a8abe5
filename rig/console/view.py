"""`choicerig view`: open the viewer, or with no screen, write a picture or a movie of it."""

from pathlib import Path

from analysis.outputs import check_output
from hardware.display import has_screen
from rig.console.app import load_qt
from rig.console.playback import Playback
from rig.errors import UserError

_PICTURES = (".png", ".jpg", ".jpeg")
_FORMATS = (*_PICTURES, ".mp4", ".gif")


def view(folder: Path, attempt: int | None, only: str, out: Path | None, count: int) -> None:
    """Begin at this attempt, or at the first that passes `only`. A movie has `count` of them."""
    if out and out.suffix.lower() not in _FORMATS:
        raise UserError(f"--out takes a name that ends in {', '.join(_FORMATS)}.")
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
    from rig.console import theme
    from rig.console.viewer import Viewer

    app = theme.application()
    viewer = Viewer(playback, only, controls=out is None)
    viewer.open(chosen[0])
    if out is None:
        viewer.show()
        app.exec()
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    out.touch()  # so that a path that cannot be written is named, and at once
    if out.suffix.lower() in _PICTURES:
        viewer.fit_rows(chosen[:1])
        viewer.move_to(viewer.t, trail_s=viewer.t - viewer.clip.row["start_s"])
        if not viewer.grab().save(str(out)):
            raise UserError(f"{out} could not be written. Check the free space.")
    else:
        viewer.fit_rows(chosen[:count])
        viewer.write_movie(chosen[:count], out)
    print(f"Wrote {out}")
