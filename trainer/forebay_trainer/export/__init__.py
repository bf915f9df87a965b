"""Networks to quantized files, each checked against the float network."""
