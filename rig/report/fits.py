"""The fits that were made as each block ended. A report fits nothing, and so is quick."""

import io

import pandas as pd

from analysis.pages import PALETTE, Content, LeftOut, look, quick_figure
from analysis.spreadsheet import as_typed
from rig.report.session_data import SessionData
from rig.session.progress import FITS

_MODELS_DRAWN = 6


def _read(session: SessionData) -> pd.DataFrame:
    text = {"model": as_typed, "flags": str}
    tables = []
    for path in (session.folder / name for name in FITS):
        whole_lines = path.read_bytes().rpartition(b"\n")[0] if path.exists() else b""
        if whole_lines:
            try:
                table = pd.read_csv(io.BytesIO(whole_lines), converters=text)
                tables.append(table.astype({"block": int, "bic": float, "model": str}))
            except (ValueError, KeyError):
                raise LeftOut(
                    f"{path.name} is no longer as it was written. `choicerig fit` fits the session."
                ) from None
    fits = pd.concat(tables, ignore_index=True).dropna(subset="bic") if tables else pd.DataFrame()
    if fits.empty:
        raise LeftOut("No block has been fitted. `choicerig fit` fits whatever trials there are.")
    return fits.drop_duplicates(["block", "model"], keep="last")


def _parameters(fit: pd.Series) -> list[str]:
    return [name for name in fit.dropna().index if f"{name}_low" in fit.index]


def _described(fit: pd.Series) -> str:
    return "; ".join(
        f"{name} {fit[name]:.2f} ({fit[f'{name}_low']:.2f} to {fit[f'{name}_high']:.2f})"
        for name in _parameters(fit)
    )


def by_block(session: SessionData) -> Content:
    fits = _read(session)
    fits = fits.assign(behind=fits["bic"] - fits.groupby("block")["bic"].transform("min"))
    last = fits[fits["block"] == fits["block"].iloc[-1]].sort_values("bic", kind="stable")
    ranking = pd.DataFrame({"Model": last["model"], "Trials": last["n_trials"]})
    ranking[["BIC", "Above the best"]] = last[["bic", "behind"]].round(1)
    ranking["Parameters (95% interval)"] = [_described(fit) for _, fit in last.iterrows()]
    ranking["Flags"] = last["flags"]
    blocks = fits.drop_duplicates("block")
    lengths = blocks["block"].map(session.trials["block"].value_counts())
    blocks = blocks[blocks["reversal_trial"] <= lengths]  # a block may end before it
    reversals = blocks.reindex(columns=["block", "reversal_trial", "estimated_reversal"]).round(1)
    reversals.columns = ["Block", "True, trial", "Ideal observer's estimate, trial"]
    tables = {f"After block {last['block'].iloc[0]}": ranking, "Reversals": reversals}
    whole = session.setup.protocol.fit_over == "history"
    caption = (
        f"Each fit is by MAP, of all the {'animal' if whole else 'session'}'s trials up to that "
        "block's end. The lowest BIC is the best."
    )
    unfitted = sorted({block.block for block in session.summary.blocks} - set(fits["block"]))
    warning = f"Blocks with no fit: {', '.join(map(str, unfitted))}." if unfitted else ""
    names = _parameters(last.iloc[0])
    compared = len(last) > 1
    if fits["block"].nunique() < 2 or not (count := compared + len(names)):
        return Content(caption, tables=tables, warning=warning)

    columns = 4 if count in (4, 7, 8) else min(count, 3)
    figure, all_axes = quick_figure(count, columns=columns, width_in=10 / columns, titled=True)
    if compared:
        for index, model in enumerate(last["model"][:_MODELS_DRAWN]):
            own = fits[fits["model"] == model]
            all_axes[0].plot(own["block"], own["behind"], label=model, **look(index))
        all_axes[0].set(ylabel="BIC above the best", title="Models")
    best = last["model"].iloc[0]
    own = fits[fits["model"] == best]
    for axes, name in zip(all_axes[compared:], names, strict=True):
        low, high = own[f"{name}_low"], own[f"{name}_high"]
        axes.fill_between(own["block"], low, high, color=PALETTE[0], alpha=0.2, linewidth=0)
        axes.plot(own["block"], own[name], **look(0))
        axes.set(ylabel=name, title=best)
    for axes in all_axes:
        axes.set_xlabel("After block")
        axes.locator_params("x", nbins=5, integer=True)
    caption += " Parameters are those of the model that was best at the end, with 95% intervals."
    return Content(caption, figure, tables=tables, warning=warning)
