"""Bytes in, numbers or one kind of error out. No I/O, and every buffer is capped."""
