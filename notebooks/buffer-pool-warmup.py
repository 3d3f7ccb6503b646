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
#     limits:
#       rounds: [1, 100]
#       rows: [10000, 100000000]
#     profiles:
#       full:
#         rounds: 12
#         rows: 2200000
#       smoke:
#         rounds: 1
#         rows: 20000
#         servers: ['mysql:8.4']
#       standard:
#         rounds: 11
#         rows: 300000
# ---

# %% [markdown]
# # Does a dump of the buffer pool shorten the warm-up?

# %% tags=["parameters"]
servers = ["mysql:5.7", "mysql:8.4", "mysql:9.6", "mariadb:11.8"]  # Servers to test.
rows = 150_000  # Rows in the table, which fits the pool.
rounds = 3  # Fresh server starts behind every interval.
keep_awake = True  # In a virtual machine, keep idle CPUs from halting.

# %% [markdown]
# ## The post
#
# *Percona XtraBackup Now Supports Dump of InnoDB Buffer Pool* announced a feature of XtraBackup 2.4.13.
# InnoDB can write a list of the pages that it has in memory, and read them back in after a start.
# With that list in the backup, a cluster's new node had 30,970 pages in its pool, and without it 311.
# The post expected a shorter warm-up from that, but did not time one.
#
# ## The experiment
#
# Every trial starts a server on a fresh copy of a data directory, as a restore would.
# The copy holds a list of all the pages that were in the pool.
# Reads go past the page cache, to the disk.

# %% tags=["remove-input"]
import time

import numpy as np
import seaborn as sns
from remeasure.lab import Lab, Script, Sysbench, Unavailable
from remeasure.rigs.awake import awake

lab = Lab("buffer-pool-warmup", globals())
pool = max(128, rows * 400 >> 20)
lab.require(disk=rows * 250 * (len(servers) + 8), memory=2 * pool * 2**20)

# %%
OPTIONS = [
    f"innodb_buffer_pool_size={pool}M",
    "innodb_buffer_pool_dump_at_shutdown=ON",  # Writes the list that every trial starts from.
    "innodb_buffer_pool_dump_pct=100",  # By default it would name only the hottest quarter of the pool.
    "innodb_flush_method=O_DIRECT",
    "skip_log_bin",
]
table = Sysbench(rows=rows, options={"create_secondary": "off"})
dbs = lab.server(servers, table.prepare, options=OPTIONS)

# %% [markdown]
# The traffic is random look-ups, 20 to a statement, in ten equal steps.
# In all, it asks for each page about seven times.
# The list is ignored, or loaded while the traffic runs, as at a start, or loaded before the traffic is let in.
# The clock runs from the first moment in all three.

# %%
LOOK_UP = "SELECT SUM(k) FROM sbtest.sbtest1 WHERE id IN %s"
steps = np.random.default_rng(1).integers(1, rows, (10, rows // 2000, 20)).tolist()
STATE, PAGES = "Innodb_buffer_pool_load_status", "Innodb_buffer_pool_pages_data"


def start(load, wait):
    def work(send):
        began, sums = time.perf_counter(), []
        if load:
            send("SET GLOBAL innodb_buffer_pool_load_now = ON")
        while wait and "completed" not in (state := send.status(STATE)[STATE]):
            if time.perf_counter() > began + 60 + rows / 10_000:
                raise Unavailable(f"The load did not end. The server says: {state}")
            time.sleep(0.005)
        send.note("pages", int(send.status(PAGES)[PAGES]))
        for number, step in enumerate(steps, start=1):
            sums += [send(LOOK_UP, ids)[0] for ids in step]
            send.note(f"step {number}", time.perf_counter() - began)
        return sums

    return Script(f"look-ups, load={load}, wait={wait}", work, writes=True)


arms = {
    "cold": start(load=False, wait=False),
    "load meanwhile": start(load=True, wait=False),
    "load first": start(load=True, wait=True),
}
with awake(lab, dbs[0], keep_awake):
    timed = lab.compare("How long does the first traffic take?", dbs, arms)

# %% tags=["remove-input"]
ends = timed.frame.set_index(["server", "arm"])[[f"step {n}" for n in range(1, 11)]]
ends.insert(0, "start", 0)
curve = ends.stack().rename("seconds").reset_index(level=[0, 1])
curve["done"] = 10 * curve.groupby(["server", "arm"]).cumcount()
grid = sns.relplot(
    curve.reset_index(drop=True),
    x="seconds",
    y="done",
    hue="arm",
    style="arm",
    col="server",
    col_wrap=min(2, len(dbs)),
    kind="line",
    palette="colorblind",
)
grid.set_titles("{col_name}").set_axis_labels("seconds", "traffic served (%)")
totals = timed.frame.groupby("arm", sort=False)["seconds"].median()
summary = "Median seconds for all of it: " + ", ".join(
    f"{arm} {total:.2f}" for arm, total in totals.items()
)
lab.show(grid, "How soon is the server at full speed?", alt=summary, data=curve)
lab.show("A line is at its steepest once the server is warm.")
shown = timed.frame[["server", "arm", "seconds", "pages"]]
lab.show(shown, "The time, and the pages in the pool as the traffic began", folded=True)

# %%
pages = timed.ratio("load first", "cold", of="pages")
size = f"The table has about {rows // 73:,} pages, and the rest are the server's own."
lab.judge("dump-refills-the-pool", pages, note=size)
lab.judge("warm-start-is-faster", timed.ratio("cold", "load meanwhile"))

# %% [markdown]
# Two cold starts do the same work, so their true ratio is 1.
# Where an interval below leaves that out, distrust differences of its size on that server.

# %% tags=["remove-input"]
lab.show(timed.control(), "The control: how far apart are two cold starts?")

# %% [markdown]
# ## What to do

# %% tags=["remove-input"]
lab.finish()

# %% [markdown]
# ### Where this run differs from the post's
#
# - XtraBackup has no package. The list here is the one that the server writes as it shuts down, which has the same form.
# - The load is begun by a statement, so that the clock can start with it. `innodb_buffer_pool_load_at_startup` does the same.
# - The table is small, and a virtual machine's host may cache it. The slower a random read is, the more there is to gain.
# - By default the list holds only the hottest quarter of the pool. As in the post, it holds all.
