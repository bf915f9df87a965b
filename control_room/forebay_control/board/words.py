"""Text for people, from values and from stations."""


def plain(text: str, most: int = 200) -> str:
    """One short line, with nothing in it that a terminal or an XML parser would act on."""
    if not (short := text[:most]).isprintable():
        short = "".join(letter if letter.isprintable() else " " for letter in short)
    return short if len(text) <= most else f"{short}…"


def duration(seconds: float) -> str:
    """Rounded down, so that a time to a threshold is never overstated."""
    for size, unit, least in ((86_400, "days", 3), (3600, "h", 1), (60, "min", 1)):
        if seconds >= size * least:
            count, rest = divmod(int(seconds), size)
            minutes = f" {rest // 600}0 min" if unit == "h" and count < 6 and rest >= 600 else ""
            return f"{count} {unit}{minutes}"
    return f"{max(int(seconds), 0)} s"


def sentence(text: str) -> str:
    return plain(text[:1].upper() + text[1:])
