"""The timing engine: the servers of one run, the plan of a comparison, and its rounds. It knows nothing of IPython."""
