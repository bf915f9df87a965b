"""Records, models, export, evaluation and the training host."""

import os

# By default PyTorch's threads spin while they wait for each other, which on a busy machine takes
# the core from the one that they wait for. This is read when PyTorch is first imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
