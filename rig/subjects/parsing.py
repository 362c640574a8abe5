"""Amounts, dates and names as people type them."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta

from rig.errors import UserError
from rig.subjects.registry import wall_clock

KG = {"kg": 1.0, "g": 0.001}
GRAMS = {"g": 1.0, "mg": 0.001, "ml": 1.0}
ML = {"ml": 1.0, "cc": 1.0, "l": 1000.0}

_AMOUNT = re.compile(r"([+-]?(?:\d{1,9}[.,]?\d*|[.,]\d+))\s*(\D*)", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SEXES = {"male": "M", "female": "F", "unknown": "U", "other": "O"}


def amount(text: str, what: str, units: Mapping[str, float], low: float, high: float) -> float:
    """A number within bounds, in the first of `units`. It may carry any of them, or none."""
    unit = next(iter(units)).replace("ml", "mL").replace("db", "dB")
    match = _AMOUNT.fullmatch(text.strip())
    if not match or (match[2] and match[2].lower() not in units):
        raise UserError(f"'{text}' is not {what}. Type a number, in {unit}.")
    if _THOUSANDS.fullmatch(match[1]):
        raise UserError(
            f"'{text}' can be read in two ways. Type {match[1].replace(',', '.')} or "
            f"{match[1].replace(',', '')}."
        )
    value = round(float(match[1].replace(",", ".")) * units.get(match[2].lower(), 1.0), 9)
    if not low <= value <= high:
        grams = f" For grams, type {match[1]}g." if units is KG and value > high else ""
        raise UserError(
            f"{value:g} {unit} cannot be {what}: give {low:g} to {high:g} {unit}.{grams}"
        )
    return value


def past_day(text: str) -> date:
    """Year first, since 01/02 is a different day in different countries."""
    today = wall_clock().date()
    word = text.strip().lower()
    if word in ("today", "yesterday"):
        return today - timedelta(days=word == "yesterday")
    try:
        day = datetime.strptime(re.sub("[/.]", "-", word), "%Y-%m-%d").date()
    except ValueError:
        day = date.min
    if day.year < 1900:
        raise UserError(f"'{text}' is not a date. Type the year first, as in {today}.")
    if day > today:
        raise UserError(f"{day} is in the future: today is {today}. Check the date.")
    return day


def sex(text: str) -> str:
    """The letter that NWB uses."""
    word = text.strip().lower()
    if word.upper() not in _SEXES.values() and word not in _SEXES:
        raise UserError(f"'{text}' is not a sex. Type M, F, U for unknown, or O for other.")
    return word[0].upper()


def bare(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def phase(text: str) -> str:
    """The usual names for the times around surgery become one each. A lab's own stays as typed."""
    event = r"(the)?(surgery|surgical|op|operation|operative|lesion)?"
    for name, when in (("after_surgery", "after|post"), ("before_surgery", "before|pre")):
        if re.fullmatch(f"({when}){event}", bare(text)):
            return name
    if not re.fullmatch(r"([^\W_][\w .-]{0,63})?", text.strip()):
        raise UserError(f"'{text}' cannot name a phase. Use a short name, such as after_surgery.")
    return text.strip()
