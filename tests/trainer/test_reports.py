"""A report in a browser, on a phone and on a desk."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from forebay.cli import main
from forebay_trainer.report import drawing
from tests.support.browser import DESKTOP, PHONE, chromium, chromium_path

SHOWN = """() => [...document.querySelectorAll("figure svg")]
    .filter(chart => chart.checkVisibility())
    .map(chart => ({
        right: chart.getBoundingClientRect().right,
        letters: [...chart.querySelectorAll("text")].map(t => t.getBoundingClientRect().height),
        text: chart.textContent,
    }))"""


@pytest.mark.filterwarnings("error:Glyph")
def test_ten_years_fit_any_screen_and_what_was_assumed_comes_first(tmp_path):
    if not chromium_path():
        pytest.skip("Chromium is not installed")
    days = pd.date_range("2014-01-01", "2024-03-01", name="Date")
    level = 5 + np.sin(np.arange(len(days)) / 58)
    pd.DataFrame({"水位": level, "闸门": 1}, days).to_csv(tmp_path / "三峡.csv")
    words = [
        "inspect",
        tmp_path / "三峡.csv",
        "--column",
        "闸门=闸门",
        "--report",
        tmp_path / "r.html",
    ]
    assert CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).exit_code == 0
    with chromium() as browser:
        for screen in (PHONE, DESKTOP):
            page = browser.new_page(viewport=screen)
            page.goto((tmp_path / "r.html").as_uri())
            assert "三峡.csv: level is '水位', with no unit: assumed m" in page.inner_text(
                ".verdict"
            )
            assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
            charts = page.evaluate(SHOWN)
            assert len(charts) == 5 and "2024" in charts[0]["text"] and "闸门" in charts[0]["text"]
            assert all(chart["right"] <= screen["width"] for chart in charts)
            assert min(np.median(chart["letters"]) for chart in charts) >= 10
            assert page.locator(".hint").first.is_visible() == (screen is PHONE)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("most_ticks", [6, 7, 9])
def test_a_time_axis_of_any_length_finds_its_ticks(most_ticks):
    _, (axes,) = drawing.panels(1, 1, 2)
    drawing.time_axis(axes, most_ticks)
    for seconds in np.geomspace(20, 1e9, 150):
        axes.set_xlim(20_000, 20_000 + seconds / 86_400)
        assert 1 <= len(axes.get_xticks()) <= most_ticks + 2
