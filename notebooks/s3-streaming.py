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
#     addresses: [endpoint]
#     limits:
#       data_mb: [1, 10000000]
#       long_stream_mb: [1, 10000000]
#       part_mb: [5, 5000]
#       part_sizes: [5, 5000]
#       round_trip_ms: [1, 2000]
#       rounds: [1, 100]
#       sweep_rounds: [1, 100]
#       thread_counts: [1, 256]
#       threads: [2, 256]
#       window_kb: [16, 65536]
#     main: true
#     profiles:
#       full:
#         data_mb: 8000
#         long_stream_mb: 16000
#         part_sizes: [5, 10, 20, 50, 100]
#         rounds: 6
#         sweep_rounds: 3
#         thread_counts: [1, 2, 4, 8, 16, 32]
#       smoke:
#         data_mb: 4
#         long_stream_mb: 1
#         part_sizes: [5]
#         round_trip_ms: 8
#         rounds: 1
#         server: mariadb:10.11
#         thread_counts: [4]
#         tools: [rclone, xbcloud]
#       standard:
#         data_mb: 140
#         long_stream_mb: 2048
#         part_sizes: [5, 10, 50]
#         rounds: 4
#         thread_counts: [1, 4, 16]
#     reads: [env/uploaders.toml]
# ---

# %% [markdown]
# # Which tool streams a backup to S3 fastest, near and far?

# %% tags=["parameters"]
server = "mariadb:11.8"  # The server to back up.
tools = ["aws", "mc", "rclone", "s5cmd", "xbcloud"]  # From env/uploaders.toml.
data_mb = 10  # Data in its tables. The backup adds the server's own files.
round_trip_ms = 90  # To the far store.
window_kb = 1_024  # What one connection to it may have under way.
endpoint = ""  # A real far store, as https://host/bucket, in place of those two.
part_mb = 10  # The size of a part, when tuned.
threads = 16  # Parts in flight, when tuned.
swept_tool = "rclone"  # The tool that also sends one part at a time, and the heat map.
part_sizes = [5, 20]  # For the heat map, in MB.
thread_counts = [2, 8]  # For the heat map.
long_stream_mb = 1_536  # The stream for the claim about rclone's memory.
rounds = 2  # Uploads, each round to a fresh store, behind the post's claims.
sweep_rounds = 1  # The same for the heat map.

# %% [markdown]
# ## The post
#
# A backup that is streamed to S3 needs no local disk, but lasts as long as its upload.
#
# In November 2019, Mykola Marzhan timed the tools for it in [Comparing S3 Streaming Tools with Percona XtraBackup](https://www.percona.com/blog/comparing-s3-streaming-tools-with-percona-xtrabackup/), within one AWS region and from the US to the EU.
# Percona's xbcloud sent 25 MiB/s near and 10 far with its defaults, and 134 and 123 with sixteen parts in flight.
# The AWS CLI gained little from tuning, MinIO's client was slow, rclone took gigabytes of memory, and neither of those two could be tuned.
#
# ## The experiment
#
# The backup is a real one, from `mariadb-backup --stream=xbstream`, and the store is a real MinIO.
# One stream is recorded, so that every timed upload reads the same bytes from its pipe.

# %% tags=["remove-input"]
import itertools

import pandas as pd
import seaborn as sns
from matplotlib import pyplot
from remeasure.lab import Configured, Fact, Lab, Unavailable, listing, pick
from remeasure.rigs import s3

lab = Lab("s3-streaming", globals())
MB = 2**20
# The tables and their running copy, the recording, the store, and a restore's three.
in_flight = max(part_mb * threads, max(part_sizes) * max(thread_counts), 600)
lab.require(disk=(8 * (data_mb + 60) + long_stream_mb) * MB, memory=2 * in_flight * MB)
pick("tool", [swept_tool], s3.known_uploaders())
far_store = s3.Endpoint(endpoint) if endpoint else None
uploaders = s3.uploaders(tools)


# %%
def prepare(db):
    s3.require_mariadb(db)
    for table in ("orders", "customers", "events"):
        db.sql(f"""CREATE TABLE {table} (id INT PRIMARY KEY, body VARBINARY(1024))
            SELECT seq AS id, REPEAT(SHA2(CONCAT('{table}', seq), 512), 8) AS body
            FROM seq_1_to_{data_mb * 300}""")


db = lab.server(server, prepare)
backup = s3.Recording(s3.backup(db))
store = s3.MinIO(beside=db)

# %% tags=["remove-input"]
present = [tool for tool in uploaders.values() if not tool.missing]
absent = [tool.missing for tool in uploaders.values() if tool.missing]
if not present:
    raise Unavailable(" ".join(absent))
swept = next((tool for tool in present if tool.name == swept_tool), present[0])
names = listing(tool.name for tool in present)
lab.show(
    f"The stream has {backup.size / MB:,.0f} MiB, and the tools are {names}. "
    + " ".join(absent)
)


def named(*names):
    return [uploaders[name] for name in names if name in uploaders]


# %% [markdown]
# ### An ocean on loopback
#
# *Near* is MinIO on loopback.
# For *far*, a relay delays every byte by half a round trip, and lets a connection have only one window of bytes unacknowledged.
# That is a model, and its findings say so. It is measured before it is used.

# %%
link = s3.Link(round_trip=round_trip_ms / 1e3, window=window_kb * 1024)
measured = s3.calibrate(link)


def upload(where, tuning=None):
    if where == "near":
        return s3.Upload(backup, store, tuning=tuning)
    if far_store:
        return s3.Upload(backup, far_store, tuning=tuning)
    return s3.Upload(backup, store, link=link, tuning=tuning)


# %% tags=["remove-input"]
calibration = {
    "round trip (ms)": [link.round_trip * 1e3, measured.round_trip * 1e3],
    "one connection (MiB/s)": [link.rate / MB, measured.rate / MB],
    "with no delay (MiB/s)": [None, measured.capacity / MB],
}
lab.show(pd.DataFrame(calibration, index=["set", "measured"]).T, "The relay")
if far_store:
    lab.show(
        "In this run, far is the reader's own endpoint, and its findings are measured. "
        "The relay serves only to cut a connection."
    )

# %% [markdown]
# ### Every tool, near and far
#
# The clock runs from a tool's first read of the pipe to its exit, so it leaves out starting, and any request made before that.
# Each upload is then read back, and must have the stream's SHA-256.

# %%
tuned, single = s3.Tuning(part_mb, threads), s3.Tuning(part_mb, 1)
arms = {}
for where in ("near", "far"):
    arms[f"default, {where}"] = upload(where)
    arms[f"tuned, {where}"] = upload(where, tuned)
    arms[f"one part, {where}"] = Configured(upload(where, single), on=[swept])
uploads = lab.compare("How long is an upload?", uploaders.values(), arms, together=True)

# %% tags=["remove-input"]
times = uploads.frame.rename(columns={"server": "tool"})
if times.empty:
    lab.show(uploads)
    raise Unavailable("No upload succeeded.")
speeds = times[["tool"]].assign(
    settings=times["arm"].str.split(", ").str[0],
    where=times["arm"].str.split(", ").str[1],
    speed=backup.size / MB / times["seconds"],
    low=backup.size / MB / times["high"],
    high=backup.size / MB / times["low"],
)
bars = list(dict.fromkeys(speeds["tool"] + ", " + speeds["settings"]))
FAR = "far" if far_store else "far (modelled)"
size = (5.4, 1.1 + 0.3 * len(bars))
figure, panels = pyplot.subplots(ncols=2, figsize=size, sharex=True, sharey=True)
for axes, where in zip(panels, ("near", "far"), strict=True):
    own = speeds[speeds["where"] == where]
    y = (own["tool"] + ", " + own["settings"]).map(bars.index)
    axes.barh(y, own["speed"], color=[lab.colours[tool] for tool in own["tool"]])
    axes.hlines(y, own["low"], own["high"], color="grey", linewidth=1.5)
    axes.set(title=FAR if where == "far" else where, xlabel="MiB/s")
    axes.grid(axis="y", visible=False)
panels[0].set_yticks(range(len(bars)), bars)
panels[0].set(ylim=(len(bars) - 0.4, -0.6), xlim=(0, 1.3 * speeds["speed"].max()))
said = " ".join(
    f"{where.capitalize()}, the speeds run from {own['speed'].min():.0f} to "
    f"{own['speed'].max():.0f} MiB/s."
    for where, own in speeds.groupby("where", sort=False)
)
title = f"How fast does each tool upload? Tuned is {tuned}; lines are 95 % intervals."
lab.show(figure, title, alt=said, data=speeds)

costs = speeds[["tool", "settings", "where"]].assign(
    **{
        "MiB/s": speeds["speed"].round(),
        "CPU (%)": (100 * times["tool CPU seconds"] / times["seconds"]).round(),
        "peak MB": times["peak MB"].round(),
        "parts": times.get("parts"),
    }
)
costs["where"] = costs["where"].replace("far", FAR)
lab.show(costs, "Speed, the tool's share of one CPU, and its peak memory")
if "relay CPU seconds" in times:
    busiest = (times["relay CPU seconds"] / times["seconds"]).max()
    fastest = speeds.loc[speeds["where"] == "far", "speed"].max()
    lab.show(
        f"The relay used at most {100 * busiest:.0f} % of one CPU, and can carry "
        f"{measured.capacity / MB / fastest:.1f} times the fastest far result."
    )
lab.show(uploads, folded=True)

# %% [markdown]
# ### Why: a connection can carry one window for each round trip
#
# However wide the link, a sender must stop when a window's worth is unacknowledged.
# So distance limits each connection, and the cure is more connections.
#
# With the relay, the direction of the next two findings follows from the model itself.
# What they test is whether a real tool does turn its threads into connections.

# %%
lab.judge(
    "one-stream-slows-with-distance",
    uploads.ratio("one part, far", "one part, near", on=[swept]),
)
lab.judge(
    "parallel-parts-hide-distance",
    uploads.ratio("one part, far", "tuned, far", on=[swept]),
)

# %% [markdown]
# The model does not dictate how many connections a tool opens by default, how long it leaves them idle, or what CPU and memory it takes.
# Those are the tools' own, and they decide the next claims.
# The AWS CLI, for one, holds at most six parts of a pipe in memory, however many threads it is given.

# %%
lab.judge(
    "minio-client-is-slow", uploads.between(named("mc"), named("aws"), "default, far")
)
lab.judge(
    "aws-cli-gains-little", uploads.ratio("default, far", "tuned, far", on=named("aws"))
)
lab.judge(
    "xbcloud-fastest-far-away",
    uploads.between(named("rclone"), named("xbcloud"), "default, far", "tuned, far"),
)

# %% [markdown]
# ### Part size against threads
#
# Memory is about their product.
# A stream with fewer parts than threads leaves some threads idle.

# %%
grid = [s3.Tuning(part, count) for part in part_sizes for count in thread_counts]
sweep = lab.compare(
    "How long is a far upload?",
    [swept],
    {str(tuning): upload("far", tuning) for tuning in reversed(grid)},
    rounds=sweep_rounds,
)

# %% tags=["remove-input"]
cells = sweep.frame.set_index("arm")
cells = cells.reindex(map(str, grid), columns=["seconds", "peak MB"]).astype(float)
heat = pd.DataFrame([vars(tuning) for tuning in grid]).assign(
    speed=list(backup.size / MB / cells["seconds"]), memory=list(cells["peak MB"])
)
speed, memory = (
    heat.pivot(index="part_mb", columns="threads", values=values)
    for values in ("speed", "memory")
)
if heat["speed"].notna().any():
    labels = speed.map("{:.0f} MiB/s\n".format) + memory.map("{:.0f} MB".format)
    look = {"fmt": "", "cmap": "crest", "cbar": False, "linewidths": 2}
    axes = sns.heatmap(speed, annot=labels, **look)
    axes.set(xlabel="parts in flight", ylabel="part size (MB)")
    axes.grid(visible=False)
    axes.figure.set_figheight(0.9 + 0.65 * len(part_sizes))
    best = heat.loc[heat["speed"].idxmax()]
    said = (
        f"The fastest was {best['threads']:.0f} parts of {best['part_mb']:.0f} MB, at "
        f"{best['speed']:.0f} MiB/s, and the slowest {heat['speed'].min():.0f} MiB/s."
    )
    title = f"Speed and peak memory of {swept.name}, {FAR}"
    lab.show(axes, title, alt=said, data=heat)
    lab.show(said + " Each cell is one upload." * (sweep_rounds < 2))
if heat["speed"].isna().any():
    lab.show(sweep, folded=True)

# %% [markdown]
# An object can have at most 10,000 parts, and a tool that reads a pipe cannot know how many it will need.
# So the part size also limits the backup: with parts of 10 MB, to about 100 GB.
#
# ### Tuning and memory
#
# A setting has worked if the stored object has the number of parts that it implies.
# A tool that hoards its input shows that only on a long stream, so for rclone's memory the backup is repeated.
#
# rclone has had its setting for threads [since 2018](https://github.com/rclone/rclone/pull/2351).
# The post was right about its memory, which [release 1.51 mended](https://github.com/rclone/rclone/issues/4259) soon afterwards.


# %% tags=["hide-input"]
def cannot_be_tuned(tool):
    own = times[times["tool"] == tool.name].set_index("arm")
    if not {"default, near", "tuned, near"} <= set(own.index):
        raise Unavailable(tool.missing or f"{tool.name} did not upload.")
    default, asked = own.loc[["default, near", "tuned, near"], "parts"]
    implied = -(-backup.size // (part_mb * MB))
    if default == implied:
        raise Unavailable("Its defaults give as many parts. Choose another part_mb.")
    said = (
        f"Asked for {tuned}, it stored {asked:.0f} parts, and by default {default:.0f}."
    )
    if "connections" in own and pd.notna(
        opened := own["connections"].get("tuned, far")
    ):
        said += f" Far away, it opened {opened:.0f} connections."
    return Fact(asked != implied, said)


def needs_gigabytes(tool):
    if long_stream_mb < 1500:
        raise Unavailable(
            "So short a stream cannot show it. Set long_stream_mb to 1536."
        )
    copies = itertools.repeat(backup, -(-long_stream_mb * MB // backup.size))
    with s3.Upload(itertools.chain.from_iterable(copies), store).by(tool) as sent:
        if not sent.intact:
            raise Unavailable(f"{tool.name} {sent.failure or 'damaged the stream'}")
    peak = sent.counters["peak MB"]
    said = f"Its peak was {peak:,.0f} MB, on a stream of {sent.size / MB:,.0f} MiB."
    return Fact(peak > 1024, said)


lab.judge("mc-and-rclone-untunable", cannot_be_tuned, named("mc", "rclone"))
lab.judge("rclone-needs-gigabytes", needs_gigabytes, named("rclone"))

# %% [markdown]
# ### A connection is cut
#
# Halfway through the stream, the relay resets one connection.
# A pipe cannot be rewound, so a tool recovers only if it still holds that part in memory.


# %% tags=["hide-input"]
def cut(tool, tuning):
    short = s3.Link(round_trip=0.005, window=link.window)
    cutting = s3.Upload(
        backup,
        store,
        link=short,
        tuning=tuning,
        cut_after=backup.size // 2,
        patience=60,
    )
    try:
        with cutting.by(tool) as sent:
            resent = sent.counters["MB sent"] - sent.size / MB
    except Unavailable as error:
        return f"not run: {error}"
    if not sent.counters["cuts"]:
        return f"not cut: it {sent.failure or 'ended first'}"
    if sent.intact:
        return f"recovers, resending {resent:.1f} MB"
    return sent.failure or "reported success, but stored something else"


cuts = {t.name: {"default": cut(t, None), "tuned": cut(t, tuned)} for t in present}
lab.show(pd.DataFrame(cuts).T, "What does each tool do after a reset?")

# %% [markdown]
# ### Is it a backup?
#
# Last, each tool reads straight from a running `mariadb-backup`.
# The first tool's object is also unpacked, prepared and started, and compared with the original table by table.


# %%
def restores(tool):
    with s3.Upload(s3.backup(db), store, tuning=tuned).by(tool) as sent:
        if sent.failure:
            raise Unavailable(f"{tool.name} {sent.failure}")
        if not sent.intact:
            return Fact(False, "What it stored differs from the stream.")
        said = "What it stored has the live stream's SHA-256."
        if tool is not present[0]:
            return Fact(True, said)
        with s3.restored(db, sent.stored) as copy:
            original, found = db.checksums(), copy.checksums()
    same = sum(table in found for table in original)
    said += f" Restored, {same} of {len(original)} tables had the same rows."
    return Fact(original == found, said)


lab.judge("backup-restores", restores, present)
store.stop()

# %% [markdown]
# ## What to do

# %% tags=["remove-input"]
lab.finish()

# %% [markdown]
# ### Where this run differs from the post's
#
# - The post used Percona XtraBackup and AWS. XtraBackup, xbcloud and gof3r have no package, so the backup is MariaDB's fork of it. s5cmd is added, and gsutil left out. [The manual](../manual/chapters.md) says how to add a tool, or use an endpoint of your own.
# - Near, the tool and the store share this machine's CPUs and disk, with no TLS. So near speeds show the cost in CPU of both, and say little of S3's.
# - The relay has no slow start, no loss and no limit on all connections together. Its window is chosen so that one connection gets about the 10 MiB/s that the post saw across the Atlantic.
# - Below the `full` profile the stream is short. A tool spends a larger share of it on filling its first part and finishing its last, which counts against large parts. And no tool can hold more than the stream, so one with large parts would take more memory on a real backup.
# - The post does not give its tools' versions or its backup's size. These are today's releases, so there is no *then*.
