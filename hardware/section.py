"""The base of every section of a rig or protocol file."""

from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    """Validated keys. An unknown one is an error that suggests the nearest."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        known = list(cls.model_fields)
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                near = get_close_matches(str(key), known, n=1)
                hint = f"did you mean '{near[0]}'?" if near else f"use one of {', '.join(known)}"
                raise ValueError(f"unknown key '{key}': {hint}")
            # pydantic would read true as 1, and reward_ml = 1 is a flood.
            kind = cls.model_fields[key].annotation
            if isinstance(data[key], bool) and bool not in (kind, *get_args(kind)):
                raise ValueError(f"{key} does not take true or false: give it a value")
        return data
