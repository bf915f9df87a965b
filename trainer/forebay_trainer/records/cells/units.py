"""Units as they are written in headings, and their size in Forebay's."""

import re
from dataclasses import dataclass

from forebay_trainer.records.cells.words import plain, spaced


@dataclass(frozen=True)
class Unit:
    name: str
    measures: str  # "length", "flow", "rain rate" or "other"
    size: float = 1.0  # in m, m3/s or m/s


_FOOT = 0.3048
_SPELLINGS = {
    Unit("m", "length"): "m meters? metres? mètres? metros? metri м 米 masl mamsl müm müa mnn mnhn"
    " mnap maod mald masd mahd mngf mtaw moh msnm mslm",
    Unit("dm", "length", 0.1): "dm",
    Unit("cm", "length", 0.01): r"cm centimet\w+ zentimeter см 厘米 公分 cmnap",
    Unit("mm", "length", 0.001): r"mm millimet\w+ мм 毫米 l/m2 kg/m2",
    Unit("0.1mm", "length", 0.0001): r"0[.,]1\s?mm 1/10\s?mm",
    Unit("ft", "length", _FOOT): "ft feet foot 英尺",
    Unit("yd", "length", 3 * _FOOT): "yd yards?",
    Unit("in", "length", 0.0254): "in inch inches",
    Unit("m3/s", "flow"): r"m3/s(?:ec)? m3\.?\s?s-?1? cms cumecs? м3/с 立方米[/每]秒"  # noqa: RUF001
    r" cubic\smet(?:er|re)s?\sper\ssecond",
    Unit("l/s", "flow", 0.001): r"l/s(?:ec)? lps lit(?:er|re)s\sper\ssecond",
    Unit("m3/min", "flow", 1 / 60): "m3/min",
    Unit("m3/h", "flow", 1 / 3_600): "m3/(?:h|hr|hour|u|uur)",
    Unit("m3/d", "flow", 1 / 86_400): "m3/(?:d|day|dag)",
    Unit("Ml/d", "flow", 1_000 / 86_400): "ml/(?:d|day) mld",
    Unit("cfs", "flow", _FOOT**3): r"cfs cusecs? ft3/s(?:ec)? cubic\sfeet\sper\ssecond",
    Unit("kcfs", "flow", 1_000 * _FOOT**3): "kcfs",
    Unit("mm/h", "rain rate", 0.001 / 3_600): "mm/(?:h|hr|hour)",
    Unit("mm/d", "rain rate", 0.001 / 86_400): "mm/(?:d|day)",
    Unit("in/h", "rain rate", 0.0254 / 3_600): "in/(?:h|hr|hour)",
}
_OTHER = (
    r"psi[ag]? [hkm]?pa m?bar mm\s?hg in\s?hg °\s?[cf] deg\s?[cf] m?v volts? ma % percent ppt"
    r" [hk]?m3 [万亿]\s?m3 [万亿]立方米 af acre-f(?:ee)?t mgd gpm rpm kw km \w+/\w+"
)


def _pattern(spellings: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w/])(?:{'|'.join(spellings.split())})(?:\s?h2o)?(?![\w/])")


_PATTERNS = {unit: _pattern(spellings) for unit, spellings in _SPELLINGS.items()}
_PATTERNS[Unit("", "other")] = _pattern(_OTHER)

# The units of USGS parameter codes, which its files do not repeat in the heading.
_USGS = {"00060": "cfs", "00045": "in"} | dict.fromkeys(
    ["00062", "00065", "62614", "62615", "62619", "62620", "63158", "63160", "72020"], "ft"
)


def parse_unit(text: str) -> Unit | None:
    """The unit that a text starts with: "cm t.o.v. NAP", "(m³/s)", "in m", "NN+m"."""
    words = plain(text).replace("^", "").replace("**", "").strip("([{ ")
    words = re.sub(r"^(?:in|en|em|el\.?|n?h?nn?\s?\+|nap\s?\+?)\s*(?=[mcfl])", "", words)
    found = [(match[0], unit) for unit, p in _PATTERNS.items() if (match := p.match(words))]
    if not found:
        return None
    written, unit = max(found, key=lambda pair: len(pair[0]))
    return unit if unit.name else Unit(written, unit.measures)


def is_unit(text: str) -> bool:
    """Whether a heading is a unit and little else."""
    return len(text) <= 12 and "_" not in text and parse_unit(text) is not None


def unit_in(name: str) -> Unit | None:
    """The unit in a heading: "Stage [ft]", "Depth, feet", "水位/m", "level_cm", "X_00065"."""
    text = plain(name)
    for start in re.finditer(r"[(\[{【,:]", text):
        if unit := parse_unit(text[start.end() :]):
            return unit
    words = spaced(name)
    for start in re.finditer(r"(?<!ohm)[ /.-]|(?<=[一-鿿])", words):
        rest = words[start.end() :]
        # "in" is mostly a preposition, or says which way water flows.
        inches = rest.startswith("inch") or (rest == "in" and not re.search("flow|q|gate", words))
        if (unit := parse_unit(rest)) and (unit.name != "in" or inches):
            return unit
    code = next((code for code in re.findall(r"\d+", name)[::-1] if code in _USGS), None)
    return parse_unit(_USGS[code]) if code else None
