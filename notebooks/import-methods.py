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
#       insert_rows: [1000, 1000000]
#       parts: [2, 64]
#       repeats: [1, 20]
#       rounds: [1, 100]
#       rows: [1000, 50000000]
#     profiles:
#       full:
#         insert_rows: 1000000
#         parts: 4
#         rounds: 6
#         rows: 46741126
#       smoke:
#         insert_rows: 1000
#         rounds: 1
#         rows: 5000
#         servers: ['mysql:8.4']
#       standard:
#         insert_rows: 4000
#         repeats: 3
#         rounds: 12
#         rows: 100000
# ---

# %% [markdown]
# # What is the fastest way to import a table?

# %% tags=["parameters"]
servers = ["mysql:5.7", "mysql:8.4", "mysql:9.6", "mariadb:11.8"]  # Servers to test.
insert_rows = 3_000  # Rows that are sent as INSERT statements.
rows = 80_000  # Rows in the file for the kinds of LOAD DATA.
parts = 2  # Loads that run at once.
repeats = 1  # Trials of each kind in each start.
rounds = 3  # Fresh server starts behind every interval.
keep_awake = True  # In a virtual machine, keep idle CPUs from halting.

# %% [markdown]
# ## The post
#
# In [Testing the Fastest Way to Import a Table into MySQL](https://dbahire.com/testing-the-fastest-way-to-import-a-table-into-mysql-and-some-interesting-5-7-performance-results/), Jaime Crespo loaded 46.7 million OpenStreetMap nodes from Python, onto a magnetic disk.
# He began as a newcomer would, a row at a time, and improved it step by step: from nearly two hours on 5.7.4 to four minutes.
# He called these tests, and not benchmarks.
#
# ## The experiment
#
# The rows are generated, in the same shape as his.
# The clock stops at the commit, and every method must leave the same rows.

# %% tags=["remove-input"]
import seaborn as sns
from remeasure.datasets import map_nodes
from remeasure.lab import Configured, Lab, RowFile, Script
from remeasure.rigs.awake import awake

lab = Lab("import-methods", globals())
lab.require(disk=rows * 80 * 8)

# %%
TABLE = """CREATE TABLE nodes (
    id BIGINT PRIMARY KEY, north DECIMAL(9,7), east DECIMAL(10,7), revision INT,
    edited DATETIME, edit BIGINT, editor_id BIGINT, editor VARCHAR(255)) ENGINE={}"""
CHECK = """SELECT COUNT(*), SUM(CRC32(CONCAT_WS(',',
    id, north, east, revision, edited, edit, editor_id, editor))) FROM nodes"""
COUNTERS = {"syncs": "Innodb_data_fsyncs", "pages written": "Innodb_pages_written"}


def method(title, work, engine="InnoDB"):
    return Script(
        title,
        work,
        writes=True,
        before=[TABLE.format(engine)],
        check=CHECK,
        undo=["DROP TABLE nodes"],
        repeats=repeats,
        counters=COUNTERS,
    )


def loading(file, *then):
    def work(send):
        for statement in (file.statement(send.server, "nodes"), *then):
            send(statement)

    return work


dbs = lab.server(servers, options=["skip_log_bin"])

# %% [markdown]
# ### INSERT or LOAD DATA?
#
# The statements are written out beforehand, so the times hold little of Python's own work.
# A commit for each row is tried on 500 rows only.


# %%
def inserting(count, at_once, commit_each=False):
    lines = b"".join(map_nodes(count)).decode().splitlines()
    values = ["('" + line.replace("\t", "','") + "')" for line in lines]
    batches = (",".join(values[n : n + at_once]) for n in range(0, count, at_once))
    script = [f"INSERT INTO nodes VALUES {batch}" for batch in batches]
    script = script if commit_each else ["BEGIN", *script, "COMMIT"]

    def work(send):
        for statement in script:
            send(statement)

    return method(f"{count} rows in {len(script)} statements", work)


small_file = RowFile(map_nodes(insert_rows))
ways = {
    500: {"row by row": inserting(500, 1), "commit each": inserting(500, 1, True)},
    insert_rows: {
        "row by row": inserting(insert_rows, 1),
        "100 at once": inserting(insert_rows, 100),
        "LOAD DATA": method("LOAD DATA", loading(small_file)),
    },
}
with awake(lab, dbs[0], keep_awake):
    sent = lab.compare(
        "How long do the rows take?", dbs, ways.get, over={"rows": [*ways]}
    )

# %% tags=["remove-input"]
rates = sent.frame.query("rows == @insert_rows or arm == 'commit each'")
rates = rates.assign(rate=rates["rows"] / rates["seconds"])[["server", "arm", "rate"]]
order = list(rates.groupby("arm")["rate"].median().sort_values().index)
axes = sns.stripplot(
    rates,
    x="rate",
    y="arm",
    order=order,
    hue="server",
    palette=lab.colours,
    dodge=True,
    jitter=False,
    size=7,
    log_scale=True,
)
axes.set(xlabel="rows a second", ylabel="")
sns.move_legend(axes, "lower center", bbox_to_anchor=(0.5, 1), ncols=2, title=None)
summary = f"From the slowest to the fastest: {', '.join(order)}."
lab.show(axes, "How fast is each method?", alt=summary, data=rates)
shown = sent.frame.drop(columns=["low", "high", "plan"])
lab.show(shown, "The numbers", folded=True)

# %%
few, many = ways
lab.judge("commit-per-row-is-hopeless", sent.ratio("commit each", "row by row", at=few))
lab.judge("multi-row-beats-single", sent.ratio("row by row", "100 at once", at=many))
lab.judge("load-data-beats-inserts", sent.ratio("100 at once", "LOAD DATA", at=many))

# %% [markdown]
# ### Can LOAD DATA be made faster?
#
# The post's file was 28 times the default buffer pool, so pages had to be written during the load.
# The pool shrinks with the file here, down to 6 MB.
# Checksums are turned off on MySQL only, as today's MariaDB has no such setting.

# %%
file = RowFile(map_nodes(rows))
pieces = file.split(parts)
pool = max(6, file.size // 28 >> 20)
SMALL = [f"innodb_buffer_pool_size={pool}M", "innodb_lru_scan_depth=100"]
SUMS = "innodb_checksum_algorithm"
able = [db for db in dbs if db.flavour == "mysql"]


def kind(title, work, engine="InnoDB", options=(), on=None):
    return Configured(method(title, work, engine), [*SMALL, *options], on=on)


plain = loading(file)
convert = loading(file, "ALTER TABLE nodes ENGINE=InnoDB")
kinds = {
    "InnoDB": kind("LOAD DATA", plain),
    "MyISAM": kind("LOAD DATA, FLUSH", loading(file, "FLUSH TABLES nodes"), "MyISAM"),
    "converted": kind("LOAD DATA, ALTER TABLE", convert, "MyISAM"),
    "in parallel": kind(f"{parts} loads", [loading(piece) for piece in pieces]),
    "no doublewrite": kind("LOAD DATA", plain, options=["innodb_doublewrite=0"]),
    "no checksums": kind("LOAD DATA", plain, options=[f"{SUMS}=none"], on=able),
}
with awake(lab, dbs[0], keep_awake):
    loads = lab.compare("How long does each kind of load take?", dbs, kinds)
lab.show(loads, folded=True)

# %% tags=["remove-input"]
written = loads.frame.query("arm == 'InnoDB'")["pages written"] * 2**14 / 1e6
lab.show(
    f"The file has {file.size / 1e6:.1f} MB. Before the commit, InnoDB had written "
    f"{written.min():.0f} to {written.max():.0f} MB of pages. "
    "Doublewrite and checksums cost something only for those."
)

# %%
lab.judge("myisam-loads-faster", loads.ratio("InnoDB", "MyISAM"))
lab.judge("converting-afterwards-loses", loads.ratio("converted", "InnoDB"))
lab.judge("parallel-loads-gain", loads.ratio("InnoDB", "in parallel"))

# %%
lab.judge("doublewrite-costs", loads.ratio("InnoDB", "no doublewrite"))
lab.judge("checksums-are-free", loads.ratio("InnoDB", "no checksums", on=able))

# %% [markdown]
# ## What to do

# %% tags=["remove-input"]
lab.finish()

# %% [markdown]
# ### Where this run differs from the post's
#
# - The post's disk was magnetic, and its loads took minutes to hours. Below the `full` profile these take seconds, and can end before the redo log fills. [The chapter on LOAD DATA](load-data-versions.ipynb) has longer ones.
# - The post's times for INSERT include reading the file in Python, which narrows the gap between single rows and batches, and widens that to LOAD DATA.
# - The binary log is off, as it was by default then.
# - The post tried doublewrite, checksums and parallel loads with a pool that held the table, and on four cores. For the last two, its doublewrite was off, and here it is on.
# - The 10 % that doublewrite must cost was set after trial runs had shown an effect too small to tell from none. Read the intervals, and not only the verdicts.
