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
#       costs: [0.05, 25]
#       guest_mb: [512, 262144]
#       guest_rounds: [1, 100]
#       load_rows: [1000, 200000000]
#       repeats: [1, 1000]
#       rounds: [1, 100]
#       rows: [1000, 10000000]
#       seconds: [0.1, 600]
#     main: true
#     profiles:
#       full:
#         costs: [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0]
#         guest_mb: 1536
#         guest_rounds: 20
#         guests: true
#         load_rows: 200000
#         repeats: 8
#         rounds: 20
#         rows: 1000000
#         seconds: 10.0
#         servers: ['mariadb:10.5', 'mariadb:11.8', 'mysql:8.4', 'mysql:9.6']
#       smoke:
#         costs: [8.0]
#         load_rows: 5000
#         repeats: 1
#         rounds: 1
#         rows: 1000
#         seconds: 0.2
#         servers: ['mariadb:11.8']
#       standard:
#         costs: [1.0, 3.0, 6.0, 16.0]
#         guests: true
#         repeats: 8
#         rounds: 6
#         seconds: 4.5
#         servers: ['mariadb:10.5', 'mariadb:11.8', 'mysql:8.4', 'mysql:9.6']
#     reads: [env/guest/recipe.toml, env/guest/init]
# ---

# %% [markdown]
# # What does the Meltdown patch cost a database?

# %% tags=["parameters"]
servers = ["mariadb:11.8", "mysql:8.4"]  # Servers for the model.
costs = [3.0, 16.0]  # Microseconds to add to each system call.
rows = 20_000  # Rows in sysbench's table.
load_rows = 20_000  # Rows in the file to load.
repeats = 4  # Loads of it in each start.
seconds = 1.5  # Time for each read-only test in each round.
rounds = 4  # Fresh server starts behind the model's intervals.
guests = False  # Whether to boot kernels with and without isolation.
guest_server = "mariadb:11.8"  # The server in the guests.
guest_options = ""  # More options for every guest's kernel.
guest_mb = 1024  # Each guest's memory.
guest_rounds = 6  # Fresh boots behind the guests' intervals.

# %% [markdown]
# ## The post
#
# Meltdown let a program read the kernel's memory.
# Linux's cure, *page-table isolation*, switches page tables on every entry to the kernel and every return from it.
#
# In January 2018, days after the patch, Jaime Crespo timed MariaDB 10.1 on an Intel i7-4790K with and without it.
# Read-only sysbench lost 4 to 7 %.
# It lost 9 to 10 % with PCID turned off, the CPU feature that lets cached address translations survive a switch.
# One thread's `LOAD DATA` lost nothing.
#
# ## The experiment
#
# A book cannot reboot your machine, so it has three kinds of evidence.
# Only a guest under KVM, or your own reboot, measures the real patch.
#
# | Evidence | What it is | What it can tell you |
# | --- | --- | --- |
# | *modelled* | a cost that we add to each system call | how much each microsecond hurts, but not what the patch charges |
# | *emulated* | the real patch, on a CPU that QEMU imitates | the direction, but no size |
# | *measured* | the real patch, in a guest under KVM | the size, on this CPU |
#
# ### What does this machine's kernel mitigate?

# %% tags=["remove-input"]
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import pyplot
from remeasure.datasets import map_nodes
from remeasure.lab import (
    Configured,
    Fact,
    Lab,
    Load,
    RowFile,
    Sysbench,
    Unavailable,
    listing,
)
from remeasure.rigs import syscalls
from remeasure.rigs.guest import Guest

lab = Lab("meltdown", globals())
pool = max(128 << 20, 400 * rows, 200 * load_rows)
alive = (len(costs) + 2) * len(servers)
lab.require(disk=alive * (pool + 2e8), memory=alive * (pool + 1e8))
if guests:
    Guest(guest_options, memory_mb=guest_mb).require_room(4)

flaws = pd.Series(syscalls.mitigations(), name="the kernel says", dtype=str)
affected = flaws[flaws != "Not affected"].rename_axis("flaw")
lab.show(
    f"Of Meltdown, this machine's kernel says: `{flaws.get('meltdown', 'nothing')}`. "
    f"It knows {len(flaws)} flaws, and {len(affected)} of them may affect this CPU. "
    "Whatever it does about those is already in every time on this page that is not a guest's."
)
if len(affected):
    lab.show(affected.reset_index())

# %% [markdown]
# ### The two workloads
#
# As in the post, sysbench reads a table that is in memory, over a Unix socket, and one thread loads map nodes.


# %%
def reads(threads, stretch=1):
    """More threads leave more statements under way when a slice ends."""
    length = stretch * max(0.02, threads / 1280)
    return Sysbench("oltp_read_only", rows=rows, threads=threads, seconds=length)


def prepare(db):
    reads(1).prepare(db)
    db.sql("""CREATE TABLE nodes (
        node_id BIGINT PRIMARY KEY, north DECIMAL(9,7), east DECIMAL(10,7), revision INT,
        edited TIMESTAMP NULL, edit_id BIGINT, editor_id BIGINT, editor VARCHAR(255))""")


OPTIONS = ["skip_log_bin", f"innodb_buffer_pool_size={pool}"]
THREADS = {"8 threads": 8, "64 threads": 64}
dbs = lab.server(servers, prepare, options=OPTIONS)
load = Load(RowFile(map_nodes(load_rows)), "nodes", repeats=repeats)

# %% [markdown]
# ### A model: a toll on every system call
#
# A seccomp filter is a small program that the kernel runs before each of a process's system calls.
# Ours allows everything, but first does some useless multiplication.
# An arm is named for the cost that was asked for, but each filter's real price is measured on an empty call, and the first figure uses that.
# Every toll has a server of its own, outside any container, and they take turns.

# %%
tolls = {f"{cost:g} µs": syscalls.Toll(cost) for cost in [0, *sorted(costs)]}
free, *_, dearest = tolls


def tolled(workload):
    return {name: Configured(workload, within=toll) for name, toll in tolls.items()}


model_reads = lab.compare(
    "How long does a statement take, with a modelled cost?",
    dbs,
    lambda case: tolled(reads(THREADS[case])),
    over={"load": list(THREADS)},
    seconds=seconds,
)
model_loads = lab.compare(
    "How long does the load take, with a modelled cost?", dbs, tolled(load)
)

# %% tags=["hide-input"]
STYLES = {"8 threads": ("-", "o"), "64 threads": (":", "s"), "LOAD DATA": ("--", "^")}
points = [
    (one.subject, one.at or "LOAD DATA", toll.price, one.ratio, one.low, one.high)
    for name, toll in list(tolls.items())[1:]
    for times in (model_reads, model_loads)
    for one in times.ratio(name, free).frame.itertuples()
]
LOST = ["% lost", "low", "high"]
lost = pd.DataFrame(points, columns=["server", "load", "µs added", *LOST])
lost[LOST] = 100 * (1 - 1 / lost[LOST].astype(float))
curves = {
    key: pd.concat([pd.DataFrame(0.0, [0], ["µs added", *LOST]), curve])
    for key, curve in lost.groupby(["server", "load"], sort=False)
}


def cost_of(curve, percent, column="% lost"):
    """Where the curve first reaches that loss."""
    rising = np.maximum.accumulate(curve[column])
    return np.interp(percent, rising, curve["µs added"], right=np.nan)


def read_off(curve, percent):
    cost, least, most = (cost_of(curve, percent, c) for c in ("% lost", "high", "low"))
    first, last = curve["µs added"].iloc[[1, -1]]
    if not first <= cost <= last:
        return f"under {first:.2f}" if cost < first else f"over {last:.1f}"
    if np.isnan(curve["low"].iloc[-1]):
        return f"{cost:.1f}"
    lower = f"{least:.1f}" if least >= first else f"under {first:.2f}"
    upper = f"{most:.1f}" if most <= last else f"over {last:.1f}"
    return f"{cost:.1f} ({lower} to {upper})"


if curves:
    names = list(lost["server"].unique())
    size = (5.4, 1.2 + 2 * len(names))
    figure, panels = pyplot.subplots(
        len(names), sharex=True, sharey=True, squeeze=False, figsize=size
    )
    for (name, case), curve in curves.items():
        axes, colour = panels[names.index(name), 0], lab.colours[name]
        dashes, marker = STYLES[case]
        style = {"linestyle": dashes, "marker": marker, "markeredgewidth": 0}
        sns.lineplot(curve, x="µs added", y="% lost", color=colour, ax=axes, **style)
        x, low, high = (curve[column] for column in ("µs added", "low", "high"))
        axes.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
    top, right = max(14, 1.25 * lost["% lost"].max()), 1.33 * lost["µs added"].max()
    for name, axes in zip(names, panels[:, 0], strict=True):
        for percent, side in ((7, "top"), (10, "bottom")):
            axes.axhline(percent, color="grey", linewidth=0.8)
            axes.text(right, percent, f"post's {percent} %", ha="right", va=side)
        axes.set(title=f"{name} (modelled)", ylabel="throughput lost (%)")
        axes.set(xlim=(0, right), ylim=(min(-4, lost["% lost"].min() - 2), top))
        axes.set_xlabel("cost that we added to each system call (µs)")
    for case, (dashes, marker) in STYLES.items():
        axes.plot([], [], color="grey", linestyle=dashes, marker=marker, label=case)
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1)
    ends = [
        f"{name}, {case}: {curve['% lost'].iloc[-1]:.0f} %"
        for (name, case), curve in curves.items()
    ]
    lab.show(
        figure,
        "A model, not the patch: what is lost as a system call gets dearer? "
        "Bands are 95 % intervals.",
        alt=f"The loss at the highest cost is {'; '.join(ends)}.",
        data=lost,
    )
    needed = {
        name: {f"µs for {p} %": read_off(curves[name, "8 threads"], p) for p in (7, 10)}
        for name in names
        if (name, "8 threads") in curves
    }
    lab.show(
        pd.DataFrame(needed).T,
        "Modelled: the added cost that would give the post's losses at 8 threads, "
        "read between the points",
    )
lab.show(model_reads, folded=True)
lab.show(model_loads, folded=True)

# %% [markdown]
# ### Why: count the calls
#
# A short statement must be received and answered, and each of those is a system call.
# A load reads its file in large blocks, and leaves its log to background threads.
# Their calls are counted too, although the load seldom waits for them, so the toll above is the better guide to what it pays.
# strace counts the server's calls. It slows the server, so the times beside them are from the untraced runs above.


# %%
def untraced(db):
    """Seconds for one statement, and for one row."""
    read, loaded = (
        times.frame.groupby(["server", "arm"])["seconds"].first()[db.name, free]
        for times in (model_reads, model_loads)
    )
    return read, loaded / load_rows


counted = {}


def calls_more(db):
    calls = syscalls.count(db, reads(8)), syscalls.count(db, load)
    read, loaded = counted[db.name] = list(zip(calls, untraced(db), strict=True))
    often, seldom = (each.sum() / time for each, time in (read, loaded))
    return Fact(
        often > seldom,
        f"The reads made {round(often, -3):,.0f} calls a second, "
        f"and the load {round(seldom, -2):,.0f}.",
    )


lab.judge("reads-make-more-calls", calls_more, dbs)

# %% tags=["remove-input"]
STATEMENTS = 16  # In one of sysbench's read-only transactions.
table = {
    name: {
        "a transaction": f"{STATEMENTS * read.sum():.0f}",
        "a loaded row": f"{loaded.sum():.3f}",
        "expected loss at 1 µs": f"{100 * read.sum() / (read.sum() + 1e6 * time):.1f} %",
    }
    for name, ((read, time), (loaded, _)) in counted.items()
}
if table:
    lab.show(pd.DataFrame(table).T, "The server's system calls")
    common = {call for (read, _), _ in counted.values() for call in read.index[:3]}
    lab.show(
        f"The reads' commonest calls are {listing(f'`{call}`' for call in sorted(common))}. "
        "The last column is a second route to the figure above: the reads' calls times "
        "the cost, as a share of the longer time. It leaves out what a filter does to "
        "the CPU's caches, and a traced server may find its next statement waiting, "
        "which spares it a call or two."
    )

# %% [markdown]
# ### The real patch, in guests
#
# Debian's kernel boots under QEMU with isolation off, on, and on without PCID.
# Each guest has one CPU, and holds the server and its sysbench.
# They are all up at once and take turns, with a second guest without isolation as the control.
# A round is a fresh boot.

# %%
KERNELS = {"off": "pti=off", "on": "pti=on", "on, no PCID": "pti=on nopcid"}


def booted(workload):
    options = {name: f"{own} {guest_options}".strip() for name, own in KERNELS.items()}
    return {
        name: Configured(workload, within=Guest(line, memory_mb=guest_mb))
        for name, line in options.items()
    }


# %% tags=["remove-input"]
stretch, manner = 1, ""
try:
    if not guests:
        lab.show("This run booted no guest. `-p guests true` does.")
    elif why := Guest().why_emulated:
        stretch, manner = 10, ", on an emulated CPU"
        lab.show(
            f"These guests are emulated, as {why}. An emulator pays far more than "
            "hardware for a switch of page tables, and has no PCID. Its timer still "
            "interrupts at the real rate, so even a load with few calls pays. "
            "None of the times or ratios below is what the patch costs a real machine."
        )
    else:
        lab.show("These guests run under KVM, so they measure the patch on this CPU.")
except Unavailable as error:
    lab.show(f"No guest could be run. {error}")

# %%
cases = {name: reads(threads, stretch) for name, threads in THREADS.items()}
cases["an empty call"] = syscalls.EmptyCalls(0.02 * stretch)
if guests:
    inside = [lab.server(guest_server, prepare, options=OPTIONS)]
    guest_reads = lab.compare(
        f"How long does a statement or a call take in a guest{manner}?",
        inside,
        lambda case: booted(cases[case]),
        over={"load": list(cases)},
        rounds=guest_rounds,
        seconds=seconds * stretch**0.5,
    )
    guest_loads = lab.compare(
        f"How long does the load take in a guest{manner}?",
        inside,
        booted(Load(RowFile(map_nodes(load_rows // stretch)), "nodes", (), repeats)),
        rounds=guest_rounds,
    )

# %% tags=["remove-input"]
if guests:
    state = guest_reads.settings.pivot(index="setting", columns="arm", values="value")
    if len(state):
        shown = ["kernel", "CPU", "isolation", "PCID", "Meltdown"]
        lab.show(state.loc[shown].rename_axis(""), "As read inside each guest")
    lab.show(guest_reads, folded=bool(manner))
    lab.show(guest_loads, folded=bool(manner))

# %% [markdown]
# ### The verdicts
#
# The model is judged at its highest cost.
# That a toll slows the reads is no surprise: the model's news is the slope of the curve, and how the load's compares.


# %%
def modelled(case=None):
    return (model_reads if case else model_loads).ratio(dearest, free, at=case)


def patched(case=None, slow="on", fast="off"):
    if not guests:
        return model_loads.ratio(dearest, free, on=[])
    return (guest_reads if case else guest_loads).ratio(slow, fast, at=case)


lab.judge("reads-pay-for-isolation", patched("8 threads") + modelled("8 threads"))
lab.judge("many-threads-pay-too", patched("64 threads") + modelled("64 threads"))
lab.judge(
    "reads-pay-more-than-loads",
    patched("8 threads") / patched() + modelled("8 threads") / modelled(),
)
lab.judge("isolation-makes-calls-dearer", patched("an empty call"))

# %% [markdown]
# The post's sizes need the real patch on a real CPU.

# %%
lab.judge("reads-lose-7-percent", patched("8 threads"))
lab.judge("pcid-softens-it", patched("8 threads", "on, no PCID", "on"))
lab.judge("load-data-unaffected", patched())

# %% [markdown]
# ### Your own machine, before and after a reboot
#
# Run this chapter, reboot into the other kernel or with `pti=on`, run it again, and put the two runs side by side:
#
# ```sh
# remeasure run meltdown
# remeasure diff BEFORE AFTER
# ```
#
# The arm named `0 µs` is your server with no toll, and `diff` lists the mitigations that changed.
# Two such runs are not paired, so drift between them looks just like a patch.
# Make two runs on one kernel first, and believe only a difference well beyond theirs.
#
# ## What to do

# %% tags=["remove-input"]
lab.finish()

# %% [markdown]
# ### Where this run differs from the post's
#
# - The model charges the server's system calls only. The patch also charges the client's, and interrupts and page faults, and it costs address translations afterwards. So a patch can lose 7 % with a lower price for each call than the model needs.
# - A cost in microseconds weighs less where a statement takes longer. On a faster CPU, a smaller one gives the same loss.
# - The post's 8 threads had 8 hardware threads. Here the server and sysbench share one CPU, so the losses are shares of both programs' time.
# - Statements that are under way when a slice ends are finished outside it. At 64 threads that understates the loss a little.
# - The post compared two builds of Linux 4.9. The guests boot one kernel of today with two settings, so both carry every later mitigation that their CPU calls for.
# - The post's table had a million rows and its file 46.7 million. The `full` profile has that table. A load as short as these ends before most of its pages are written.
# - MariaDB 10.1 has no package. The claims are about the kernel, so they have only a *now*.
