"""The built-in models and a lab's own, by name. See docs/explanations/models.md."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from analysis.errors import InputError
from analysis.models import clarke, costa, extended
from analysis.models.arithmetic import softmax
from analysis.models.definition import Model, Record, Slot, suggestion
from analysis.models.lab import ModelFile, load_model
from analysis.models.parameters import RATE, WEIGHT, Parameter, Prior

__all__ = ["RATE", "WEIGHT", "Model", "Parameter", "Prior", "Record", "softmax"]

Name = str | os.PathLike[str] | Model
Names = Name | Sequence[Name]

MODELS = {model.name: model for model in (*costa.MODELS, *clarke.MODELS, *extended.MODELS)}
FAMILIES = {"costa2016": costa.MODELS, "clarke2014": clarke.MODELS, "extended": extended.MODELS}
FAMILIES["all"] = tuple(MODELS.values())
_BY_LOWER_NAME = FAMILIES | {name.lower(): (model,) for name, model in MODELS.items()}
_NESTED = costa.NESTED | clarke.NESTED | extended.NESTED
_BUNDLED = Path(__file__).parents[2] / "configs" / "models"


def listed(names: Names) -> list[Name]:
    return [names] if isinstance(names, str | os.PathLike | Model) else list(names)


def resolve(names: Names) -> list[Model]:
    """The models meant by names, families, `all` and Python files, each once, in order."""
    models: dict[str, Model] = {}
    for name in listed(names):
        for model in _look_up(name):
            if models.setdefault(model.name, model) is not model:
                raise InputError(f"Two different models are called {model.name}. Rename one.")
    if not models:
        raise InputError("No model was named. Name one, such as FeedbackRL.")
    return list(models.values())


def resolve_one(name: Name) -> Model:
    """The model meant by a name or a Python file, where a family would make no sense."""
    first, *others = resolve(name)
    if others:
        raise InputError(f"{name} is a family. Name one of its models, such as {first.name}.")
    return first


def contained_in(model: Model) -> list[tuple[Model, Mapping[str, Slot]]]:
    """Each special case of a model, with the model's parameters as constants or as its names."""
    cases = {} if model.family == "lab" else _NESTED.get(model.name, {})
    same: dict[str, Slot] = {name: name for name in model.parameters}
    return [(MODELS[name], same | setting) for name, setting in cases.items()]


def _look_up(name: Name) -> Sequence[Model]:
    if isinstance(name, Model):
        return [name]
    text = os.fspath(name).strip()
    if text.lower() in _BY_LOWER_NAME:
        return _BY_LOWER_NAME[text.lower()]
    if text.lower().endswith(".py"):
        code = name.code if isinstance(name, ModelFile) else None
        model = load_model(Path(text).expanduser(), code)
        # A lab may well have its own Forgetting, which clashes only in one command with ours.
        if any(each.family != "extended" for each in _BY_LOWER_NAME.get(model.name.lower(), ())):
            raise InputError(f"{text}: {model.name} is a built-in name. Set NAME to another.")
        return [model]
    bundled = {path.stem.replace("_", "-"): path for path in _BUNDLED.glob("*.py")}
    if text.lower() in bundled:
        return [load_model(bundled[text.lower()])]
    raise InputError(
        f"There is no model called {text!r}.{suggestion(text, [*MODELS, *FAMILIES, *bundled])} "
        f"Give a model's name, {', '.join(FAMILIES)}, or a Python file that ends in .py."
    )
