"""The loop, and the three basic searches: stages on a population, one search after another, stages on some members."""
