"""The default model on real gauges: beside its peers, with plans, through faults and floods.

The folder holds a tidy record for each gauge, and index.json with its split, horizon, scored issue
times and the scores of all peers but the LSTM, which is trained here and needs the `bench` extra.
Only the part before the split is trained on.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import forebay
from forebay_device.forecast.model import Model
from forebay_device.series.quantiles import MEDIAN
from forebay_device.series.windows import ahead, windows_at
from forebay_trainer.dataset.settings import TrainSettings
from forebay_trainer.evaluation.hindcast import hindcast
from forebay_trainer.metrics import coverage, mae, pinball
from forebay_trainer.records import grid_record
from forebay_trainer.training.pipeline import train_on_grid

PLANS = {"three_gorges": ["outflow"], "miami_s26": ["gate", "gate_2", "pump"]}
RETRAINED = ("three_gorges", "miami_s26")
SPIKE_M = 2.0


class Gauge:
    def __init__(self, folder, name, facts, effort, model="auto", keep=None):
        self.model, self.keep = model, keep
        self.name, self.facts, self.effort = name, facts, effort
        self.record = forebay.read_record(folder / f"{name}.csv")
        self.split, self.horizon = facts["split"], facts["horizon"]
        self.origins = np.array(facts["origins"])
        level = self.record.level.to_numpy()
        self.truth = level[self.origins[:, None] + np.arange(1, self.horizon + 1)]

    def train(self, record=None, known_ahead=None):
        record = self.record[: self.split] if record is None else record
        planned = known_ahead or self.facts["known_ahead"]
        return forebay.train(
            record, self.horizon, known_ahead=planned, effort=self.effort, model=self.model
        )

    def lstm(self):
        """The scores of NeuralHydrology's LSTM, which is trained unless they have been kept."""
        kept = self.keep and self.keep / f"{self.name}, {self.effort}.json"
        if kept and kept.exists():
            return json.loads(kept.read_text())
        from benchmarks.lstm_peer import forecasts

        began, brief = time.process_time(), {"epochs": 2} if self.effort == "quick" else {}
        task = self.record, self.split, self.horizon, self.facts["known_ahead"], self.origins
        found = forecasts(*task, **brief)
        scores = {score.__name__: score(found, self.truth) for score in (mae, pinball, coverage)}
        scores["seconds"] = time.process_time() - began
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(json.dumps(scores))
        return scores

    def scored(self, bundle, record=None, planned=True):
        record = self.record if record is None else record
        run = hindcast(bundle, record, record.index[self.split], planned)
        return run.quantiles[self.origins - self.split]


def beside_peers(gauge):
    peers, began = gauge.facts["peers"] | {"lstm": gauge.lstm()}, time.process_time()
    bundle, truth = gauge.train(), gauge.truth
    seconds = time.process_time() - began
    sound = gauge.scored(bundle)
    error, best = mae(sound, truth), min(peers, key=lambda name: peers[name]["mae"])
    high = np.where(truth >= np.nanquantile(truth, 0.9), truth, np.nan)
    row = {
        "MAE m": error,
        "best peer": best,
        "/best": error / peers[best]["mae"],
        "/chronos2": error / peers["chronos2"]["mae"],
        "/lstm": error / peers["lstm"]["mae"],
        "/persistence": error / peers["persistence"]["mae"],
        "pinball/best": pinball(sound, truth) / min(peer["pinball"] for peer in peers.values()),
        "cover90": coverage(sound, truth),
        "at high water": coverage(sound, high),
        "KB": len(bundle.pack()) / 1024,
        "train s": seconds,
        "shares": " ".join(f"{m.name} {m.weight:.2f}" for m in bundle.manifest.members),
        "fit": str(bundle.manifest.verdict.fit),
    }
    if others := list(gauge.record.columns[1:]):
        broken = gauge.record.copy()
        broken.loc[broken.index[gauge.split :], others] = np.nan
        alone = gauge.scored(bundle, broken)
        row["level only: MAE x"] = mae(alone, truth) / error
        row["width x"] = np.ptp(alone, axis=-1).mean() / np.ptp(sound, axis=-1).mean()
        row["its cover90"] = coverage(alone, truth)
    return row | {"spikes ignored": spikes_ignored(gauge, bundle)}


def spikes_ignored(gauge, bundle):
    """The share of spikes in the newest level that move the next step by under a quarter of one."""
    model, manifest, ignored = Model(bundle), bundle.manifest, []
    now = np.array([model.window])
    for origin in gauge.origins[::10]:
        record, medians = (
            gauge.record[origin - model.window : origin + gauge.horizon + 1].copy(),
            [],
        )
        for spike in (0, SPIKE_M):
            record.loc[record.index[model.window], "level"] += spike
            grid = grid_record(record).select(manifest.channel_names)
            plan = ahead(grid, now, manifest.known_ahead, gauge.horizon)
            windows = windows_at(grid, now, model.window, plan)
            medians.append(model.predict(windows).quantiles[0, 0, MEDIAN])
        ignored.append(np.ptp(medians) < SPIKE_M / 4)
    return np.mean(ignored)


def with_plans(gauge):
    if gauge.name not in PLANS:
        return {}
    bundle = gauge.train(known_ahead=PLANS[gauge.name])
    told, blind = (gauge.scored(bundle, planned=planned) for planned in (True, False))
    return {
        "MAE with plan": mae(told, gauge.truth),
        "without": mae(blind, gauge.truth),
        "fall": 1 - mae(told, gauge.truth) / mae(blind, gauge.truth),
        "cover90 with": coverage(told, gauge.truth),
        "cover90 without": coverage(blind, gauge.truth),
    }


def largest_flood(gauge):
    """The largest rise within one horizon in the training part, kept out of training."""
    record, horizon = gauge.record[: gauge.split], gauge.horizon
    rise = record.level - record.level.rolling(horizon + 1, min_periods=1).min()
    peak = int(np.nanargmax(rise))
    first, stop = max(peak - 3 * horizon, 0), peak + 3 * horizon
    blanked = record.copy()
    blanked.iloc[first:stop] = np.nan
    run = hindcast(gauge.train(blanked), record[: stop + horizon], record.index[first])
    truth = np.stack([run.observed(lead) for lead in range(1, horizon + 1)], axis=1)
    base, top = record.level.iloc[peak] - rise.iloc[peak], np.nanmax(run.observed(0))
    return {
        "rise m": top - base,
        "highest next-step median, share of it": (np.nanmax(run.median(1)) - base) / (top - base),
        "MAE/persistence": mae(run.quantiles, truth)
        / np.nanmean(abs(truth - run.persistence[:, None])),
        "cover90": coverage(run.quantiles, truth),
    }


def retraining(gauge):
    """From a model that has not seen the last tenth of the training part, against afresh."""
    if gauge.name not in RETRAINED:
        return {}
    present, row = gauge.train(gauge.record[: gauge.split * 9 // 10]), {}
    settings, grid = (
        TrainSettings(**present.manifest.settings),
        grid_record(gauge.record[: gauge.split]),
    )
    for how, start in (("afresh", None), ("resumed", present)):
        began, zoned = time.process_time(), gauge.record.index.tz is not None
        bundle = train_on_grid(grid, settings, zoned=zoned, start_from=start)
        row[f"{how} s"] = time.process_time() - began
        row[f"{how} MAE"] = mae(gauge.scored(bundle), gauge.truth)
    return row | {"not retrained": mae(gauge.scored(present), gauge.truth)}


STUDIES = {
    "peers": beside_peers,
    "plans": with_plans,
    "floods": largest_flood,
    "retraining": retraining,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="GAUGE")
    parser.add_argument("--gauges", type=Path, required=True)
    parser.add_argument("--study", choices=STUDIES, action="append")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--keep", type=Path, help="a folder for the LSTM's scores, to use again")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    index = json.loads((args.gauges / "index.json").read_text())
    effort = "quick" if args.quick else "default"
    gauges = [
        Gauge(args.gauges, name, index[name], effort, args.model, args.keep)
        for name in args.names or index
    ]
    for study in args.study or STUDIES:
        rows = {}
        for gauge in gauges:
            if row := STUDIES[study](gauge):
                rows[gauge.name] = row
                print(gauge.name, row, file=sys.stderr, flush=True)
        table = pd.DataFrame.from_dict(rows, orient="index")
        if study == "peers":
            table.loc["geometric mean"] = np.exp(np.log(table.filter(like="/")).mean())
        print(f"\n{study}\n{table.round(4).to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
