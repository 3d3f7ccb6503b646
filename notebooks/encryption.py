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
#       pool_mb: [6, 65536]
#       rounds: [1, 100]
#       seconds: [0.06, 600]
#       times_pool: [2, 100]
#     profiles:
#       full:
#         pool_mb: 5120
#         rounds: 12
#         seconds: 30.0
#         times_pool: 10
#       smoke:
#         rounds: 1
#         seconds: 0.1
#         servers: ['mysql:8.4']
#         times_pool: 2
#       standard:
#         rounds: 8
#         seconds: 6.0
#         times_pool: 10
# ---

# %% [markdown]
# # What does an encrypted table cost to read?

# %% tags=["parameters"]
servers = ["mysql:8.0.19", "mysql:8.4", "mysql:9.6", "mariadb:11.8"]  # Servers to test.
pool_mb = 8  # The buffer pool.
times_pool = 3  # How many times the large table would fill it.
seconds = 0.64  # For each table on each server in each round.
rounds = 3  # Fresh server starts behind every interval.

# %% [markdown]
# ## The post
#
# In February 2019, Percona published [Measuring Percona Server for MySQL On-Disk Decryption Overhead](https://www.percona.com/blog/2019/02/22/measuring-percona-server-for-mysql-on-disk-decryption-overhead/).
# InnoDB decrypts a page when it reads it from the disk, and keeps it plain in the buffer pool.
# With 50 GB of tables and a pool of 5 GB, read-only sysbench ran 9 % faster unencrypted at few threads.
# With everything in memory, there was no difference.
#
# ## The experiment
#
# Each server holds the same rows twice, plain and encrypted, in a large table and in one that fits the pool.
# Reads go past the page cache, to the disk.

# %% tags=["remove-input"]
from remeasure.lab import Fact, Lab, Sysbench
from remeasure.rigs import files
from remeasure.rigs.kits import Keyring

lab = Lab("encryption", globals())
lab.require(disk=2**20 * pool_mb * times_pool * 5 * len(servers))

# %%
SIZES = {"large": pool_mb * times_pool * 2**20 // 225, "small": pool_mb * 500}
CLAUSES = {"mysql": "ENCRYPTION='Y'", "mariadb": "ENCRYPTED=YES"}


def reads(size):
    plain, encrypted = (
        Sysbench(
            rows=SIZES[size],
            schema=f"{size}_{kind}",
            options={"create_secondary": "off"},
            counters={"pages read": "Innodb_pages_read"},
        )
        for kind in ("plain", "encrypted")
    )
    return {"plain": plain, "encrypted": encrypted, "encrypted, again": encrypted}


def prepare(db):
    for size in SIZES:
        reads(size)["plain"].prepare(db)
        plain, encrypted = f"{size}_plain.sbtest1", f"{size}_encrypted.sbtest1"
        db.sql(f"CREATE DATABASE {size}_encrypted")
        db.sql(f"CREATE TABLE {encrypted} LIKE {plain}")
        db.sql(f"ALTER TABLE {encrypted} {CLAUSES[db.flavour]}")
        db.sql(f"INSERT INTO {encrypted} SELECT * FROM {plain}")


POOL = [f"innodb_buffer_pool_size={pool_mb}M", "innodb_lru_scan_depth=100"]
DIRECT = ["innodb_flush_method=O_DIRECT", "skip_log_bin"]
dbs = lab.server(servers, prepare, options=POOL + DIRECT, kit=Keyring())

# %% [markdown]
# ### Is it really encrypted?
#
# Look for the text of a hundred rows in both files.


# %%
def unreadable(db):
    texts = db.sql("SELECT c FROM small_encrypted.sbtest1 LIMIT 100")["c"]
    plain, encrypted = (
        sum(text.encode() in content for text in texts)
        for content in (
            files.content(db, schema, "sbtest1")
            for schema in ("small_plain", "small_encrypted")
        )
    )
    return Fact(
        (plain, encrypted) == (100, 0),
        f"The plain file shows {plain} of them, and the encrypted file {encrypted}.",
    )


lab.judge("file-is-unreadable", unreadable, dbs)

# %% [markdown]
# ### The cost
#
# One connection reads the two tables in turn, in slices of 20 ms.
# The control reads the plain table a second time, so the encrypted one gets a second turn too, or it would hold less of the pool.
# The pages read for each statement show that they are alike, and which case is which.

# %%
timed = lab.compare(
    "How long does a statement take?",
    dbs,
    reads,
    over={"table": [*SIZES]},
    seconds=seconds,
)
lab.show(timed)
lab.judge("disk-reads-pay", timed.ratio("encrypted", "plain", at="large"))
lab.judge("free-in-memory", timed.ratio("encrypted", "plain", at="small"))

# %% tags=["remove-input"]
large = timed.frame.query("table == 'large'").set_index(["arm", "server"])
extra = large.loc["encrypted", "seconds"] - large.loc["plain", "seconds"]
each = (1e6 * extra / large.loc["encrypted", "pages read"]).rename("µs for each page")
lab.show(each.to_frame(), "The extra time, spread over the pages read")

# %% [markdown]
# The faster the disk, the larger that is as a share of a read.
#
# ## What to do

# %% tags=["remove-input"]
lab.finish()

# %% [markdown]
# ### Where this run differs from the post's
#
# - The post used Percona Server 8.0, which has no package. Its stand-in is MySQL 8.0.19.
# - The `standard` profile keeps the post's proportion of data to pool for each table, at a far smaller size. The two tables share the pool, so fewer still of their pages are in it. For the case in memory, the post grew the pool, and this page shrinks the table.
# - The post went up to 2,048 threads, and saw no cost from 64 up. This page has one.
# - As in the post, the logs are not encrypted, and nothing is written.
