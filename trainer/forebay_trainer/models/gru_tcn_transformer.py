"""The first paper's model: a GRU on each rough component, a TCN-Transformer on each smooth one."""

from pydantic import Field

from forebay_trainer.models.gru import Gru
from forebay_trainer.models.tcn_transformer import TcnTransformer
from forebay_trainer.papers.components import ComponentModel
from forebay_trainer.papers.settings import Count, Preset, Rate, Width


class GruTcnTransformer(TcnTransformer):
    name = "gru-tcn-transformer"

    rough_entropy: float = Field(default=1, ge=0)  # in nats; a component above it is rough
    units: Width = 48
    # Where each network is fitted alone, the GRUs may keep to a schedule of their own.
    gru_rate: Rate | None = None
    gru_epochs: Count | None = None

    @classmethod
    def published(cls) -> Preset:
        gru = Gru.published()
        own = {"gru_rate": gru["rate"], "gru_epochs": gru["epochs"]}
        return TcnTransformer.published() | own | {key: gru[key] for key in ("units", "dropout")}

    def for_component(self, entropy: float) -> ComponentModel:
        if entropy <= self.rough_entropy:
            return TcnTransformer(**self.model_dump(include=set(TcnTransformer.model_fields)))
        settings = self.model_dump(include=set(Gru.model_fields))
        if self.gru_rate:
            settings |= {"rate": self.gru_rate, "decay": "halfway"}
        return Gru(**settings | {"epochs": self.gru_epochs or self.epochs})


fit_model = GruTcnTransformer.fit_model
