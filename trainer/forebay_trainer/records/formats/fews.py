"""Delft-FEWS Published Interface (PI) time series, in XML."""

import re
from xml.parsers import expat

import numpy as np
import polars as pl

from forebay_trainer.records.table import Source, Table

START = re.compile(r"\A\s*<(?:\?xml|!|[\w:]+[\s>])")

_UNRELIABLE = ("6", "7", "8")  # the flags of values that FEWS itself treats as missing
_MAX_DEPTH = 20


def read(data: bytes, source: Source) -> list[Table]:
    reader = _Reader(source)
    try:
        reader.parser.Parse(data.lstrip(), True)
    except expat.ExpatError as error:
        fault = f"the XML is broken ({expat.ErrorString(error.code)})"
        raise source.error(fault, error.lineno) from None
    return reader.tables


class _Reader:
    """Streams the events, and builds no tree."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tables: list[Table] = []
        self.events: list[tuple[str, str | None, str | None, int]] = []
        self.header: dict[str, str] = {}
        self.zone = self.text = ""
        self.depth = 0
        self.parser = expat.ParserCreate("utf-8", namespace_separator=" ")
        self.parser.buffer_text = True
        self.parser.StartDoctypeDeclHandler = self.refuse_doctype
        self.parser.StartElementHandler = self.start
        self.parser.EndElementHandler = self.end
        self.parser.CharacterDataHandler = self.characters

    def refuse_doctype(self, *_: object) -> None:
        raise self.source.error(
            "has a DOCTYPE, whose entities could expand without limit. PI XML has none"
        )

    def characters(self, text: str) -> None:
        self.text = text

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        name, self.text = tag.rpartition(" ")[2], ""
        self.depth += 1
        if self.depth == 1 and name != "TimeSeries":
            raise self.source.error("is XML, but not a Delft-FEWS PI time series")
        if self.depth > _MAX_DEPTH:
            raise self.source.error(f"its XML nests over the limit of {_MAX_DEPTH} deep")
        if name == "event":
            get = attributes.get
            time = f"{get('date', '')} {get('time', '')}".strip()
            self.events.append((time, get("value"), get("flag"), self.parser.CurrentLineNumber))

    def end(self, tag: str) -> None:
        name, text = tag.rpartition(" ")[2], self.text.strip()
        self.depth, self.text = self.depth - 1, ""
        if name == "series":
            self.tables.append(self.series())
            self.source.check_series(len(self.tables))
            self.events, self.header = [], {}
        elif name == "timeZone":  # hours east of Greenwich
            self.zone = f"UTC{text}"
        elif name == "daylightSavingObservingTimeZone":
            self.zone = "CET/CEST" if text == "CET" else text
        elif text:
            self.header[name] = text

    def series(self) -> Table:
        schema = {"time": pl.String, "value": pl.String, "flag": pl.String, "line": pl.Int64}
        events = pl.DataFrame(self.events, schema, orient="row")
        unreliable = events["flag"].is_in(_UNRELIABLE).fill_null(False)
        missing = self.header.get("missVal", "NaN")
        parameter = self.header.get("parameterId", "")
        if count := (unreliable & ~events["value"].is_in([missing, "NaN"])).sum():
            self.source.note(f"{count:,} values of {parameter} are flagged unreliable: left out")
        value = events["value"].str.strip_chars().set(unreliable, None)
        return Table(
            pl.DataFrame({"time": events["time"], "value": value}),
            np.asarray(events["line"].to_numpy()),
            units={"value": self.header.get("units", "")},
            tags={"station": self.header.get("locationId", ""), "parameter": parameter}
            | self.header,
            zone=self.zone,
            missing=(missing,),
        )
