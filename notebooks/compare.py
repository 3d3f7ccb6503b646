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
#     files: [change, query, rewrite, setup]
#     limits:
#       rounds: [0, 200]
#       samples: [1, 10000]
#       seconds: [0.01, 600]
#       statements: [0, 100000]
#       threads: [1, 64]
#       timeout: [0, 86400]
#     on_running_servers: true
# ---

# %% [markdown]
# # Does this workload behave the same, and run as fast?
#
# `remeasure compare` runs this notebook.
# It loads the setup into every server, and checks that each statement gives the same errors, results and writes as on the first.
# Then it times them. Every round starts the servers afresh on the same data, and they take turns in random order.
# A second copy of the first server is the control.
# With `change` or `rewrite`, each server is instead compared with itself.

# %% tags=["parameters"]
servers = ["mysql:8.0", "mysql:8.4"]  # Servers to compare. The first is the base.
setup = ""  # A dump, or any SQL that makes the data. It may be a list of files.
query = ""  # A file of statements, or a log. It may be a list of files.
change = ""  # SQL such as ADD INDEX. Each server is then compared before and after it.
rewrite = ""  # A file with each statement's rewrite, at the same place.
diagnose = False  # Whether to search for what undoes each slowdown.
sysbench = ""  # A test of sysbench's, in place of those files.
checks_only = False  # Whether to stop after the checks, and time nothing.
rounds = 0  # Fresh starts of every server. 0: three, or six where that matters.
seconds = 1.0  # For each reading workload in each round, shared among the servers.
rows = 10_000  # Rows in sysbench's table.
threads = 1  # sysbench's connections.
statements = 0  # The most to try. 0: check all, and time a log's 200 heaviest.
samples = 100  # The most distinct statements to check for each of a log's fingerprints.
timeout = 0.0  # Seconds after which one execution is stopped. 0: never, or 60 in a log.
reuse_data = True  # Whether to keep the loaded setup in the cache for a day.

# %%
from remeasure.upgrade.notebook import Upgrade

upgrade = Upgrade("compare", globals())
upgrade.measure()

# %%
upgrade.report()

# %% tags=["remove-output"]
upgrade.finish()
