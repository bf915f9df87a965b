"""Reads a report as a browser would."""

from collections import Counter
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = Counter(), ""
        self.links = []  # whatever lies outside the file
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        targets = [value for name, value in attributes if name in ("src", "href", "xlink:href")]
        self.links += [target for target in targets if not target.startswith(("#", "data:"))]

    def handle_data(self, data):
        if self.lasttag != "style":
            self.text += f" {data}"
