"""The bundle: one zip file with a manifest and quantized networks."""
