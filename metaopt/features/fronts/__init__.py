"""Several objectives: dominance, the survival of a population, the run's front, and legs with a goal of their own."""
