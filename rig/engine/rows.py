"""How an attempt's events become its row of trials.csv, live and after a crash alike."""

from typing import Any

from rig.engine.inputs import Event

Row = dict[str, Any]

COLUMNS = (
    *("subject", "session", "block", "trial", "attempt", "result"),
    *("left", "right", "p_left", "p_right", "choice", "side", "outcome", "reward_ml", "rt_ms"),
    *("reward_status", "correct", "protocol", "stage", "training", "phase", "simulated"),
    *("reversal_trial", "block_trials", "cues_seen_before", "bias_corrected", "dropped_frames"),
    *("fault", "fixation_latency_ms", "entry_ms", "start_s", "fixation_on_s"),
    *("fixation_acquired_s", "cues_on_s", "choice_s", "outcome_s", "end_s"),
)
PLANNED = frozenset({"block", "phase", "reversal_trial", "bias_corrected"})
"""The standard columns that a plan may fill."""

_TIMED = {"fixation_on", "fixation_acquired", "cues_on", "choice", "outcome"}


def fold(row: Row, event: Event) -> None:
    """Add to an attempt's row what one of its events says."""
    name: str = event["event"]
    t: float = event["t"]
    if name in _TIMED:
        row.setdefault(f"{name}_s", t)
    if name == "flip":
        row["dropped_frames"] += event["dropped"]
    elif name == "fixation_acquired" and "fixation_on_s" in row:
        row.setdefault("fixation_latency_ms", since_ms(row["fixation_on_s"], t))
    elif name == "choice":
        row.update(choice=event["choice"], side=event["side"], choice_s=t)
        row["entry_ms"] = since_ms(row["cues_on_s"], t) if "cues_on_s" in row else None
    elif name == "outcome":
        row.update(result="completed", outcome=event["outcome"], correct=event["correct"])
    elif name == "reward" and not event["manual"]:
        row.update(reward_ml=event["ml"], reward_status="unknown")
    elif name == "delivery" and not event["manual"]:
        row["reward_status"] = event["status"]


def close(row: Row, t: float, result: str, fault: str = "") -> None:
    """End an attempt. One that had its outcome is completed, whatever happened after that."""
    row["end_s"] = round(t, 6)
    if "result" not in row:
        row.update(result=result, fault=fault)
    elif row["outcome"] == "reward" and row.get("reward_status", "refused") == "refused":
        # The animal learns from what it got, so a fit must not be told of a reward.
        row.update(outcome="none", reward_ml=0.0, reward_status="refused")


def since_ms(start_s: float, end_s: float) -> float:
    """A latency as it is logged."""
    return round(1000 * (end_s - start_s), 3)
