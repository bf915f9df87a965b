"""Forebay forecasts water level at the sluice."""
