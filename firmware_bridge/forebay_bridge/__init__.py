"""Serial bytes to readings, and simulated sensors."""
