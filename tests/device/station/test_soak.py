from benchmarks.soak import SHORT, soak


def test_days_of_kills_outage_and_faults_lose_nothing_and_invent_nothing(tmp_path):
    found = soak(tmp_path, SHORT)
    assert found["kills"] == SHORT.kills and found["committed"] > 850
    assert found["corrected"] and found["flagged"], "the faults did not bite"
    assert [found[key] for key in ("lost", "invented", "misdated", "errors")] == [0] * 4
    assert found["memory"][-1] - found["memory"][0] < 5e6
