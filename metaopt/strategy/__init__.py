"""What a strategy is made of: the algebra, options and schedules, and what a hook receives and returns."""
