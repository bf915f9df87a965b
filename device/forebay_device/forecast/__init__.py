"""The one forecast path: windows, network inputs, the model, calibration and plans."""
