"""The lines above a table, which say what it shows."""

from typing import Any

import numpy as np


def describe_odds(model: Any, sign: int) -> dict[str, str]:
    """Name the class whose odds are shown: ``classes_[1]`` for a sign of +1."""
    other, shown = model.classes_.tolist()[::sign]
    return {"Odds of": f"{shown!r} against {other!r}"}


def describe_risk(model: Any, sign: int, effect: str) -> dict[str, str]:
    """Name an effect, and the class whose probability it is on."""
    return {"Effect": effect, "Risk of": repr(model.classes_.tolist()[::sign][1])}


def describe_model(model: Any) -> dict[str, str]:
    """Say what was fitted, and to which rows."""
    facts, labels = model.diagnostics_, model.classes_.tolist()
    rare = labels[labels.index(model.rare_class_)]
    return {
        "Rows": (
            f"{facts['n_events']:,} of the rare class {rare!r}, "
            f"{facts['n_majority']:,} of the majority"
        ),
        "Regime": model.regime_ + _describe_penalty(model),
    }


def describe_fit(model: Any, level: float, kind: str, method: str) -> dict[str, str]:
    """Say that, and why, and how the intervals were made."""
    facts, settings, inference = model.diagnostics_, model._settings_, model._inference_
    header = describe_model(model) | {
        "Because": facts["reason"],
        "Intervals": f"{100 * level:.10g}%, {kind}",
        "Method": f"{method}, from the {_describe_likelihood(model)}",
    }
    if inference.shown(kind) is not inference.reported:
        header["Regime"] = "limit, as limit_coef_ holds it"
        header["Because"] = "the conditional interval is for the limit"
        header["Method"] = "Wald, by Goldman and Zhang's theorem"
    if inference.n_groups:
        ignored = ", which kind='model' ignores" * (kind == "model")
        others = ", apart from any whose rows are all separated" * bool(
            len(inference.pivots)
        )
        header["Groups"] = f"{inference.n_groups:,}{others}{ignored}"
    if facts["weights"]:
        header["Weights"] = (
            f"{facts['weights']} weights, totalling {facts['event_weight']:,.6g} on "
            f"the rare class and {facts['majority_weight']:,.6g} on the majority"
        )
    if settings["prevalence"] is not None:
        header["Intercept"] = f"set for a prevalence of {settings['prevalence']:.4g}"
    return {name: text for name, text in header.items() if text}


def _describe_penalty(model: Any) -> str:
    settings = model._settings_
    if settings["firth"]:
        return ", with Firth's penalty"
    if np.isinf(model.C_):
        return ", with the weak prior" if model.diagnostics_["weak_prior"] else ""
    if settings["C"] == model.C_:
        return f", with C={model.C_:g}"
    ridge = f"a ridge that leave-one-out chose (C_={model.C_:.3g})"
    if 0 < (share := model.diagnostics_["ridge_share"]) < 1:
        return f", predicting {share:.0%} of the way to {ridge}"
    return f", {'predicting ' * (share > 0)}with {ridge}"


def _describe_likelihood(model: Any) -> str:
    settings = model._settings_
    if settings["firth"] or settings["C"] != np.inf:
        return "penalised likelihood"
    if np.isinf(model.C_):
        return "likelihood"
    return "unpenalised likelihood"
