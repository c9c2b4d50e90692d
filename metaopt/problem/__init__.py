"""What is solved: variables, bounds, constraints and objectives, and the outcomes of evaluating them."""
