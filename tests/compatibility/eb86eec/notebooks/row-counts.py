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
#       rows: [20000, 10000000]
#       samples: [1, 200]
#     profiles:
#       full:
#         rounds: 8
#         rows: 2000000
#         samples: 50
#       smoke:
#         rounds: 1
#         rows: 20000
#         samples: 3
#         servers: ['mysql:8.4']
#       standard:
#         rounds: 5
#         rows: 100000
#         samples: 20
# ---

# %% [markdown]
# # Can I trust the row counts in information_schema?

# %% tags=["parameters"]
servers = ["mysql:5.7", "mysql:8.4", "mysql:9.6", "mariadb:11.8"]  # Servers to test.
rows = 20_000  # Rows in each table.
samples = 10  # How often each table is analysed.
rounds = 3  # Fresh server starts behind the timing.

# %% [markdown]
# ## The post
#
# *MySQL Exact Row Count For All The Tables*, of February 2019, warns that `table_rows` in `information_schema.tables` is not a table's true count, and dates from the last update of its statistics.
# To follow the growth of tables, it runs `COUNT(*)` on each, on a replica if they are large.
# It gives no figures, so this page adds how far off the estimate is, and what the exact count costs.
#
# ## The experiment
#
# InnoDB keeps no count, since each transaction may see other rows.
# It reads 20 pages, and multiplies their mean number of rows by the pages in the table.
# That should suit rows of one width, and not a table whose newer rows are much wider.

# %% tags=["remove-input"]
import pandas as pd
import seaborn as sns
from remeasure.lab import Fact, Lab, Query

lab = Lab("row-counts", globals())

# %%
ids = pd.Series(range(rows))
WIDTHS = {"even": 50, "uneven": ids.map(lambda n: 900 if n > 0.9 * rows else 5)}


def prepare(db):
    for table, width in WIDTHS.items():
        db.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY, note VARCHAR(1000))")
        notes = pd.Series("x", ids).str.repeat(width)
        db.load(table, pd.DataFrame({"id": ids, "note": notes}))


ESTIMATE = """SELECT table_rows FROM information_schema.tables
    WHERE table_schema = DATABASE() AND table_name = '{}'"""

pool = f"innodb_buffer_pool_size={max(128, rows * 150 >> 20)}M"
dbs = lab.server(servers, prepare, options=[pool])

# %% [markdown]
# ### How far off is it?
#
# Each `ANALYZE TABLE` draws other pages.


# %%
def error_after_analyze(db, table):
    db.sql(f"ANALYZE TABLE {table}")
    return 100 * (db.value(ESTIMATE.format(table)) / rows - 1)


for db in dbs:
    db.restart()
drawn = [(db, table) for db in dbs for table in WIDTHS for _ in range(samples)]
errors = pd.DataFrame(
    [(db.name, table, error_after_analyze(db, table)) for db, table in drawn],
    columns=["server", "rows", "error"],
)

# %% tags=["remove-input"]
axes = sns.stripplot(
    errors, x="error", y="rows", hue="server", palette=lab.colours, dodge=True
)
axes.axvline(0, color=axes.xaxis.label.get_color(), linewidth=1)
axes.set(xlabel="error of the estimate (%)", ylabel="width of the rows")
sns.move_legend(axes, "lower center", bbox_to_anchor=(0.5, 1), ncols=2, title=None)
worst = errors["error"].abs().groupby(errors["rows"]).max()
summary = (
    f"At worst it was {worst['even']:.1f} % off for even rows, "
    f"and {worst['uneven']:.1f} % for uneven ones."
)
lab.show(axes, "How far off is a fresh estimate?", alt=summary, data=errors)
lab.show(summary)


# %%
def estimated(db):
    own = errors.loc[errors["server"] == db.name, "error"]
    return Fact(
        bool(own.ne(0).any()),
        f"Just after `ANALYZE TABLE`, it was off by {own.min():+.1f} to "
        f"{own.max():+.1f} %.",
    )


lab.judge("table-rows-is-an-estimate", estimated, dbs)

# %% [markdown]
# ### Does it follow writes?
#
# Add 5 % more rows, which is too few to set off new statistics, and ask again.
# From 8.0, MySQL keeps its answer for `information_schema_stats_expiry` seconds, by default a day.
# So the question is also put with that at 0.


# %%
def stale(db):
    db.restart()
    db.sql("ANALYZE TABLE even")
    question, added = ESTIMATE.format("even"), rows // 20
    before = db.value(question)
    db.sql(f"INSERT INTO even SELECT id + {rows}, note FROM even WHERE id < {added}")
    moved = db.value(question) - before
    fresh = db.value(question, {"loose_information_schema_stats_expiry": 0}) - before
    said = f"After {added:,} inserts, it had moved by {moved:,}."
    if fresh != moved:
        said += f" With the expiry at 0, it had moved by {fresh:,}."
    return Fact(moved == 0, said)


lab.judge("table-rows-goes-stale", stale, dbs)

# %% [markdown]
# ### What does the exact count cost?
#
# `COUNT(*)` reads every row of one index, so its time grows with the table.
# Here the table is in memory. One that is not must come from the disk, and pushes other pages out of the pool.
# Where the numbers show no rows read, the engine counted them itself, out of sight of the server's counters.

# %%
cost = lab.compare(
    "How long does each answer take?",
    dbs,
    {"count": Query("SELECT COUNT(*) FROM even")},
    seconds=0.2,
)

# %% tags=["remove-input"]
each = cost.frame.set_index("server")["seconds"] * 1e3
table = pd.DataFrame({f"ms for {rows:,} rows": each, "ns a row": each * 1e6 / rows})
lab.show(table, "The time of `COUNT(*)`")
lab.show(cost, folded=True)

# %% [markdown]
# ## What to do

# %% tags=["remove-input"]
lab.finish()

# %% [markdown]
# ### Where this run differs from the post's
#
# - The post names no release. It calls a column `rows`, which MySQL 8.0 would refuse, so its stand-in is 5.7.
# - The tables have only a primary key. With a narrower index, `COUNT(*)` may read that instead.
