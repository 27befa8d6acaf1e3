"""What a host may ask of the tools and of the loop."""

BUDGET, LEAST_BUDGET, MOST_BUDGET = 3000, 500, 100_000  # tokens of one result
STEPS, MOST_STEPS = 6, 50  # how often a loop asks the model
