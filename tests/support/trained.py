"""A simulated sluice and a model of it, trained once for all the tests."""

import pytest

SPLIT, HORIZON = 4_000, 6


@pytest.fixture(scope="session")
def sluice_record():
    from forebay.demo.sluice import simulate

    return simulate(5_000, seed=3)


@pytest.fixture(scope="session")
def sluice_bundle(sluice_record):
    """Takes plans for two controls and a guide."""
    import forebay

    planned = ["gate", "outflow", "rain"]
    return forebay.train(sluice_record[:SPLIT], HORIZON, known_ahead=planned, effort="quick")
