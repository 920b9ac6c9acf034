"""What the settings offer to answer with: models, weights, and the variants that choose them."""

import math
from collections.abc import Callable, Container, Mapping

import msgspec

from scoring.hybrid.model import Hybrid
from scoring.hybrid.weights import load_weights
from scoring.model import Model
from scoring.models import DEFAULT_MODEL, MODELS
from scoring.own.adapter import Adapter, OwnModel
from scoring.request.context import Context
from scoring.settings import EngineSettings, InvalidSettings, Variant, Weights
from state.facts.names import stable_hash
from topics.errors import InvalidRequest
from topics.plugins import load_callable


def model_of(variant: Variant) -> str:
    return variant.model or ("paper" if variant.weights else DEFAULT_MODEL)


class Lineup:
    """It reads every file and module when it is made, so a bad one fails then and not later.

    `own` has users' models that are made already, in place of the settings' classes.
    """

    def __init__(self, settings: EngineSettings, own: Mapping[str, OwnModel] | None = None) -> None:
        self.settings = settings
        self._own = dict(own) if own is not None else _served_models(settings)
        for name in self._own.keys() & MODELS.keys():
            raise InvalidSettings(f"{name} is a model of Segue's: give yours another name")
        for name, variant in settings.variants.items():
            self._check(name, variant)
        files = dict.fromkeys([settings.ranker, *(it.ranker for it in settings.variants.values())])
        self._weights = {it: load_weights(it or settings.ranker) for it in files}
        arrays = [array.tobytes() for it in self._weights.values() for array in it.values()]
        # A file's name may differ between workers.
        others = msgspec.structs.replace(settings, ranker=None, variants={})
        self.digest = stable_hash(msgspec.msgpack.encode([others, arrays]))
        self._shares = [(name, it.share) for name, it in settings.variants.items() if it.share]
        if (rest := 1 - sum(share for _, share in self._shares)) > 1e-9 and self._shares:
            self._shares.append(("", rest))

    def _check(self, name: str, variant: Variant) -> None:
        model, signals = model_of(variant), Weights.__struct_fields__
        if model not in self.names:
            fault = f"model must be one of {', '.join(self.names)}"
        elif variant.ranker and model != DEFAULT_MODEL:
            fault = f"a ranker is for the hybrid model, not for {model}"
        elif variant.weights and model != "paper":
            fault = f"weights are for the paper model, not for {model}"
        elif set(variant.weights or ()) - set(signals):
            fault = f"the names in weights must be among {', '.join(signals)}"
        else:
            return
        raise InvalidSettings(f"in the variant {name}, {fault}")

    @property
    def names(self) -> list[str]:
        return [*MODELS, *self._own]

    def make(self, context: Context, name: str, ranker: str | None) -> Model:
        if name == DEFAULT_MODEL:
            return Hybrid(context, self._weights[ranker or self.settings.ranker])
        if name in self._own:
            return Adapter(context, name, self._own[name])
        if name not in MODELS:
            raise InvalidRequest(f"model must be one of {', '.join(self.names)}")
        return MODELS[name](context)

    def variant_of(self, user: object) -> str | None:
        """Each variant draws a time for the listener, at a rate of its share, and the first wins.

        So a change of shares moves few listeners, and variants under new names deal them anew.
        """
        first, soonest = "", math.inf
        for name, share in self._shares:
            time = -math.log((stable_hash(f"{name}\n{user}") + 1) / 2**63) / share
            if time < soonest:
                first, soonest = name, time
        return first or None


def own_models(settings: EngineSettings, names: Container[str]) -> dict[str, OwnModel]:
    """A new instance of each of these that the settings have."""
    models = {}
    for name in filter(names.__contains__, settings.models):
        make: Callable[[], OwnModel] = load_callable(settings.models[name], f"engine.models.{name}")
        try:
            models[name] = make()
        except Exception as problem:
            raise InvalidSettings(f"the model {name} cannot be made: {problem!r}") from problem
        if not callable(getattr(models[name], "score", None)):
            raise InvalidSettings(f"the model {name} has no method `score`")
    return models


def _served_models(settings: EngineSettings) -> dict[str, OwnModel]:
    models = own_models(settings, settings.models)
    for name, model in models.items():
        if hasattr(model, "learn"):
            raise InvalidSettings(
                f"the model {name} has `learn`, so it can be replayed but not served:"
                " Segue could neither store its state nor erase a listener from it"
            )
    return models
