"""Noise: finding it in a run's evaluations, looking for it by repeats, and an answer that luck does not flatter."""
