"""The timing engine: the servers of one run, the plan of a comparison, and its rounds and trials."""
