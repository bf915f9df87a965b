"""Runs every benchmark, or those named, each in a process of its own."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import forebay
from forebay.demo.sluice import simulate

# Each one's own arguments. Those that name GAUGES need the real records.
BENCHMARKS = {
    "decomposition": "--record RECORD",
    "sensors": "",
    "reading": "",
    "modelling": "",
    "formats": "RECORD",
    "judging": "",
    "station": "--record RECORD auto gru-tcn-transformer",
    "station_peer": "RECORD 24",
    "station_traffic": "",
    "updates": "",
    "fleet": "",
    "retraining": "",
    "verification": "",
    "weather_feeds": "",
    "control_room": "",
    "notifications": "",
    "soak": "",
    "advice": "",
    "quality": "--gauges GAUGES",
    "faults": "--gauges GAUGES",
    "chance": "--gauges GAUGES",
    "base": "",
    "accuracy": "--gauges GAUGES",
    "history": "--gauges GAUGES",
    "additions": "--gauges GAUGES",
    "weather_skill": "--gauges GAUGES",
    "papers": "--gauges GAUGES",
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--gauges", type=Path, help="real records; without it, simulated ones")
    parser.add_argument("--quick", action="store_true", help="small inputs only, and no Chronos-2")
    args, failed = parser.parse_args(), []
    if unknown := set(args.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        record = args.gauges / "miami_s26.csv" if args.gauges else Path(scratch, "simulated.csv")
        if not args.gauges:
            simulate(20_000, seed=7).to_csv(record)

        def argument(word):
            if word in ("auto", "gru-tcn-transformer"):
                frame, bundle = forebay.read_record(record), Path(scratch, f"{word}.forebay")
                forebay.train(frame[: len(frame) * 4 // 5], 24, model=word).save(bundle)
                return bundle
            return {"RECORD": record, "GAUGES": args.gauges}.get(word, word)

        for name in args.names or BENCHMARKS:
            print(f"\n== {name}", flush=True)
            if "GAUGES" in BENCHMARKS[name] and not args.gauges:
                print("Skipped: it needs --gauges.")
            elif name == "station_peer" and args.quick:
                print("Skipped: it downloads Chronos-2.")
            else:
                words = [*map(argument, BENCHMARKS[name].split()), *["--quick"] * args.quick]
                if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *words]).returncode:
                    failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


main()
