"""Ports, and the conversation that each protocol holds on one."""
