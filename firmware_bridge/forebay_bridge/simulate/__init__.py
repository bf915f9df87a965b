"""Simulated sensors, on a pseudo-terminal or a loopback socket, for the demo and the tests."""

from forebay_bridge.simulate.devices import ModbusDevice, Sdi12Device, StreamDevice
from forebay_bridge.simulate.simulator import Simulator

__all__ = ["ModbusDevice", "Sdi12Device", "Simulator", "StreamDevice"]
