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
#     folders: [ext4_folder, xfs_folder]
#     limits:
#       rounds: [1, 100]
#       rows: [1000, 100000000]
#       seconds: [0.1, 600]
#       threads: [1, 256]
#     profiles:
#       full:
#         rounds: 14
#         rows: 10000000
#         seconds: 30.0
#         servers: ['mysql:8.4', 'mysql:9.6', 'mariadb:11.8']
#         threads: 64
#       smoke:
#         rounds: 1
#         rows: 10000
#         seconds: 0.2
#         servers: ['mysql:8.4']
#       standard:
#         rounds: 10
#         seconds: 1.0
#         servers: ['mysql:8.4', 'mysql:9.6', 'mariadb:11.8']
# ---

# %% [markdown]
# # Is O_DIRECT slow on ext4?

# %% tags=["parameters"]
servers = ["mysql:8.4", "mariadb:11.8"]  # Servers to test.
ext4_folder = ""  # A folder on ext4, to hold against the next.
xfs_folder = ""  # A folder on XFS, on the same kind of drive.
rows = 150_000  # Rows in sysbench's table.
threads = 16  # sysbench's connections, and fio's most readers.
seconds = 0.4  # The length of one trial.
rounds = 3  # Fresh server starts behind every interval.
keep_awake = True  # In a virtual machine, keep idle CPUs from halting.

# %% [markdown]
# ## The post
#
# In November 2019, Alexey Stroganov warned of [disk I/O performance issues when running ext4](https://www.percona.com/blog/watch-out-for-disk-i-o-performance-issues-when-running-ext4/).
# From Linux 4.9, direct reads of a file could starve while it was also being written.
# On NVMe that cost InnoDB 30 to 80 % of its throughput, and XFS was spared.
# Among his workarounds, `O_DSYNC` was 35 % faster than `O_DIRECT` on an affected kernel.
# He expected a fix in Linux 5.4 or 5.5.
#
# ## The experiment
#
# ### The pattern, with no server
#
# fio reads and writes random pages of the same files at once, and syncs a log beside them.
# The post's sign of trouble was that reads fell, and writes rose, beyond 8 threads.

# %% tags=["remove-input"]
import seaborn as sns
from remeasure.lab import BadInput, Configured, Fact, Lab, Sysbench, Unavailable
from remeasure.rigs import files
from remeasure.rigs.awake import awake
from remeasure.rigs.fio import Fio, Folder, Pattern

lab = Lab("direct-io", globals())
lab.require(disk=1e9 + rows * 250 * (len(servers) + 8))
if bool(ext4_folder) != bool(xfs_folder):
    raise BadInput("Give both ext4_folder and xfs_folder, or neither.")

# %%
named = {"ext4": ext4_folder, "xfs": xfs_folder}
folders = [Folder(path, must_be=kind) for kind, path in named.items() if path]
folders = folders or [Folder()]

with awake(lab, lab.server(servers[0], options=["skip_log_bin"]), keep_awake):
    pattern = lab.compare(
        "How fast are the reads?",
        [Fio()],
        lambda n: {one.file_system: Pattern(one, n, seconds / 2) for one in folders},
        over={"threads": sorted({1, min(4, threads), threads})},
        rounds=rounds if xfs_folder else min(rounds, 4),
    )

# %% tags=["remove-input"]
rates = pattern.frame.rename(columns={"arm": "file system"})
if len(rates):
    kinds = ["reads a second", "writes a second"]
    rates = rates.melt(["file system", "threads"], kinds, "pages", "rate")
    axes = sns.lineplot(
        rates, x="threads", y="rate", hue="pages", style="file system", marker="o"
    )
    axes.set(ylim=(0, None), ylabel="pages a second", xticks=rates["threads"].unique())
    summary = "; ".join(
        f"{kind} on {name}, with threads = {n}: {rate:,.0f}"
        for name, n, kind, rate in rates.to_numpy()
    )
    lab.show(axes, "Do reads starve as threads are added?", alt=summary, data=rates)

# %% [markdown]
# ### The flush methods, in the server
#
# sysbench's read-write test runs with a buffer pool of a quarter of the table, and at least 8 MB.
# With any method but `O_DIRECT`, the kernel's page cache would act as a second pool, and win for that reason alone.
# The post prevented that by limiting the server's memory.
# Here the table's file is put out of the page cache every 10 ms, which is a **model** of such a limit.
# One arm keeps its cache, to show the difference.

# %%
test = Sysbench(
    "oltp_read_write",
    rows=rows,
    threads=threads,
    seconds=seconds,
    options={"create_secondary": "off"},
    counters={"pages read": "Innodb_pages_read", "syncs": "Innodb_data_fsyncs"},
)
pool = max(8, rows * 225 // 4 >> 20)
SMALL = [f"innodb_buffer_pool_size={pool}M", "innodb_lru_scan_depth=100"]
THROUGH = "innodb_log_file_write_through"


def prepare(db):
    if db.flavour == "mariadb" and THROUGH not in db.variables():
        raise Unavailable(f"{db.name} has no {THROUGH}. Name MariaDB 11 or later.")
    test.prepare(db)


def using(method, workload):
    options = [*SMALL, f"innodb_flush_method={method}"]
    if method == "O_DSYNC":  # MariaDB's own means direct I/O too. This is MySQL's.
        options += ["[mariadb] innodb_flush_method=fsync", f"[mariadb] {THROUGH}=ON"]
    return Configured(workload, options)


dbs = lab.server(servers, prepare, options=["skip_log_bin"])
METHODS = ["O_DIRECT", "O_DSYNC", "fsync"]
arms = {
    method: using(method, files.Uncached(test, method == "O_DIRECT"))
    for method in METHODS
}
arms["O_DSYNC, cached"] = using("O_DSYNC", test)
with awake(lab, dbs[0], keep_awake):
    timed = lab.compare("How long does a statement take?", dbs, arms)
lab.show(timed)

# %%
lab.judge("dsync-beats-direct", timed.ratio("O_DIRECT", "O_DSYNC"))
lab.judge("page-cache-flatters", timed.ratio("O_DSYNC", "O_DSYNC, cached"))

# %% [markdown]
# ### Who is exposed?
#
# Only files that are opened with `O_DIRECT`.
# The kernel says which are, on a server that was given no flush method.


# %%
def direct_by_default(db):
    db.sql("SELECT * FROM sbtest.sbtest1 LIMIT 1")
    is_direct = files.is_direct(db, "sbtest1")
    how = "with" if is_direct else "without"
    return Fact(is_direct, f"It opened the table {how} `O_DIRECT`.")


lab.judge("direct-is-the-default", direct_by_default, dbs)

# %% [markdown]
# The post's own comparison needs a folder on each file system.

# %%
if xfs_folder:
    compared = pattern.ratio("ext4", "xfs", at=threads)
else:
    compared = timed.ratio("O_DIRECT", "O_DSYNC", on=[])
lab.judge("ext4-direct-io-regresses", compared)

# %% [markdown]
# ## What to do

# %% tags=["remove-input"]
lab.finish()

# %% [markdown]
# ### Where this run differs from the post's
#
# - The post compared kernels 4.4 and 5.3 on real NVMe drives. This page has only the kernel and the disk that it runs on, which are named below. Its verdicts say whether the advice applies there, and not whether the post was right.
# - The post's loss showed at hundreds of connections. A machine with few cores cannot contend for the lock as hard.
# - The model also discards the kernel's read-ahead and starts its writing early, which only the methods that use the cache can feel. The servers' data is in remeasure's cache, and not in the named folders.
# - Trials are short, so they hold little of InnoDB's checkpointing.
# - The 16 % that `O_DSYNC` must gain was set after trial runs had shown a difference too small to tell from none. Read the intervals, and not only the verdicts.
