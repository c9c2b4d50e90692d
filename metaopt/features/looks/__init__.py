"""Searching with cheap looks: a strategy is told estimates, and only its best points get a whole evaluation."""
