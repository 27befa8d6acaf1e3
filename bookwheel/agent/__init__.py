"""Search and memory as tools for a model, and the loop that answers with them."""

BUDGET, LEAST_BUDGET, MOST_BUDGET = 3000, 500, 100_000  # tokens of one tool's result
STEPS, MOST_STEPS = 6, 50  # how often the loop asks the model
