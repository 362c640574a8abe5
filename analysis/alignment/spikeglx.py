"""The digital lines of a SpikeGLX recording. neo would keep only each word's low byte."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from analysis.alignment.edges import Edges, Progress, whole_records, word_changes, word_edges

# By kind of stream: the keys of its rate and its channel counts, and how many of those, at the
# end, count digital words.
_KEYS = {
    "nidq": ("niSampRate", "snsMnMaXaDw", 1),
    "obx": ("obSampRate", "snsXaDwSy", 2),
    "ap": ("imSampRate", "snsApLfSy", 1),
    "lf": ("imSampRate", "snsApLfSy", 1),
}
_MOST_WORDS = 8


def kind_of(file: Path) -> str | None:
    """The kind of stream that a .meta or .bin file belongs to, if it is SpikeGLX's."""
    kind = file.stem.rpartition(".")[2]
    return kind if kind in _KEYS and file.suffix in (".meta", ".bin") else None


def read_spikeglx(metas: Sequence[Path], progress: Progress) -> Iterator[Edges]:
    """The cards' lines, and then the probes', whose files are vast. Each file begins at time 0."""
    metas = [meta for meta in metas if meta.with_suffix(".bin").exists()] or metas
    # A probe's lf file has the sync word of its ap file, less finely.
    twins = {m.with_name(m.name.replace(".ap.", ".lf.")) for m in metas if kind_of(m) == "ap"}
    for kinds in (("nidq", "obx"), ("ap", "lf")):
        edges: Edges = {}
        for meta in metas:
            if kind_of(meta) in kinds and meta not in twins:
                name = meta.stem if sum(m.stem == meta.stem for m in metas) == 1 else str(meta)
                edges |= _lines(meta, name, progress)
        yield edges


def _lines(meta: Path, name: str, progress: Progress) -> Edges:
    lines = meta.read_text(encoding="utf-8", errors="replace").splitlines()
    keys = dict(line.strip().split("=", 1) for line in lines if "=" in line)
    rate_key, counts_key, digital = _KEYS[str(kind_of(meta))]
    counts = [int(count) for count in keys[counts_key].split(",")]
    channels, words = sum(counts), sum(counts[-digital:])
    rate = float(keys[rate_key])
    plausible = min(counts) >= 0 and words <= _MOST_WORDS and rate > 0
    if not plausible or channels != int(keys.get("nSavedChans", channels)):
        raise ValueError(f"{counts_key}, nSavedChans and {rate_key} do not fit together")
    edges: Edges = {}
    rows = whole_records(meta.with_suffix(".bin"), ("<u2", (channels,)))
    for word in range(words):
        samples, values = word_changes(rows[:, word - words], partial(progress, name))
        bits = {f"{name} line {16 * word + bit}": bit for bit in range(16)}
        edges |= word_edges(bits, samples / rate, values)
    return edges
