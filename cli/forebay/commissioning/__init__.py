"""Setting a station up on site: writing its settings, and trying them."""
