# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: remeasure,-jupytext.text_representation.jupytext_version
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
#   remeasure:
#     files: [query, setup]
#     limits:
#       least: [1.01, 1000]
#       rounds: [0, 200]
#       samples: [1, 10000]
#       seconds: [0.01, 600]
#       statements: [0, 100000]
#       timeout: [0, 86400]
# ---

# %% [markdown]
# # In which release did it change?
#
# `remeasure bisect` runs this notebook.
# It times a range's ends and its middle side by side, and goes on into each half that may hold a step.
# At the end, it times the releases around all those steps together. A step counts if it shows again, and the curve agrees.

# %% tags=["parameters"]
old_server = "mysql:8.0.19"  # The first release. Its options go to all.
new_server = "mysql:9.6"  # The last release.
setup = ""  # A dump, or any SQL that makes the data. It may be a list of files.
query = ""  # A file of statements, or a log. It may be a list of files.
least = 1.05  # The least factor in time that counts as a step.
every = False  # Whether to run every release, to find a change that was undone.
rounds = 0  # Fresh starts in each comparison. 0: three to search, and eight to confirm.
seconds = 0.5  # For each reading statement in each round, shared among the servers.
statements = 10  # The most to try: a file's first, or a log's heaviest.
samples = 100  # The most distinct statements to check for each of a log's fingerprints.
timeout = 0.0  # Seconds after which one execution is stopped. 0: never, or 60 in a log.
reuse_data = True  # Whether to keep the loaded setup in the cache for a day.

# %%
from remeasure.upgrade.notebook import Upgrade

upgrade = Upgrade("bisect", globals())
upgrade.measure()

# %%
upgrade.report()

# %% tags=["remove-output"]
upgrade.finish()
