"""What the fingerprint covers in a chapter that marks its experiments."""

import dataclasses

import pytest

from remeasure.chapters import chapter as chapters
from remeasure.errors import BadInput
from remeasure.findings import fingerprints

CODE = '''
import pandas as pd
from remeasure.lab import Lab, Query

lab = Lab("tiny", globals())
TABLE = "t"
SQL = f"SELECT * FROM {TABLE}"
SETTINGS = {"sort_buffer_size": 1}
CAPTION = "Before"
LIMIT = 5
# Before the experiments.


def prepare(db):
    """Make the table."""
    db.sql(f"CREATE TABLE {TABLE} (n INT)")


def tune(settings=None):
    SETTINGS["tuned"] = 1


def arms(limit=LIMIT):
    return {name: Query(f"{SQL} LIMIT {limit}", settings=SETTINGS) for name in "ab"}


@lab.experiment
def first():
    title = "Reads"
    return lab.compare(title, lab.server(servers, prepare), arms())


title = "A figure"
lab.show(lab.plot(first, title), CAPTION)
lab.show_sql(SQL)
# Between the experiments.


@lab.experiment
def second():
    return pd.DataFrame({"n": [len(first.frame)]})


# After the experiments.
'''


def fingerprint(code):
    return fingerprints.of(dataclasses.replace(chapters.load("tiny"), code=(code,)))


def edited(old, new):
    assert CODE.count(old) == 1
    return CODE.replace(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"Before"', '"After"'),
        ('"A figure"', '"Another figure"'),
        ("Make the table.", "Create the table."),
        ("import Lab, Query", "import Fact, Lab, Query, in_words"),
        ("import pandas as pd", "import pandas as pd\nimport seaborn as sns"),
        ("lab.show_sql(SQL)", "lab.show(f'{SQL.lower()} with {SETTINGS}')"),
        ('SETTINGS["tuned"] = 1', 'SETTINGS["tuned"] = 2'),  # Nothing calls this function.
        ("# Between the experiments.", "for name, db in {}.items():\n    print(name)"),
        ("# Between the experiments.", "lab.judge('counts', lambda seen: None, first)"),
        ("# After the experiments.", "SQL = 'SELECT 2'"),
    ],
)
def test_presentation_leaves_the_fingerprint_alone(book, old, new):
    assert fingerprint(edited(old, new)) == fingerprint(CODE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('TABLE = "t"', 'TABLE = "u"'),
        ("SELECT *", "SELECT n"),
        ("(n INT)", "(n BIGINT)"),
        ("LIMIT = 5", "LIMIT = 6"),
        ('"sort_buffer_size": 1', '"sort_buffer_size": 2'),
        ("import pandas as pd", "import polars as pd"),
        ("len(first.frame)", "1"),
        ("# Before the experiments.", "SQL += ' WHERE n'"),
        ("# Before the experiments.", "SETTINGS['more'] = 1"),
        ("# Before the experiments.", "SETTINGS.update(more=1)"),
        ("# Before the experiments.", "gone = SETTINGS.pop('sort_buffer_size')"),
        ("# Before the experiments.", "del SETTINGS['sort_buffer_size']"),
        ("# Before the experiments.", "alias = SETTINGS\nalias['more'] = 1"),
        ("# Before the experiments.", "for each in [SETTINGS]:\n    each.clear()"),
        ("# Before the experiments.", "if rows > 1:\n    LIMIT = 9"),
        ("# Before the experiments.", "def change(d):\n    d['x'] = 1\nchange(SETTINGS)"),
        ("# Before the experiments.", "def change():\n    global LIMIT\n    LIMIT = 1\nchange()"),
        ("# Before the experiments.", "from elsewhere import *"),
        ("# Before the experiments.", "import os\nos.environ['TZ'] = 'UTC'"),
        ("# Before the experiments.", "globals()['SQL'] = 'SELECT 2'"),
        ("# Before the experiments.", "exec('LIMIT = 1')"),
        ("# Between the experiments.", "tune()"),
    ],
)
def test_all_that_shapes_a_measurement_changes_the_fingerprint(book, old, new):
    assert fingerprint(edited(old, new)) != fingerprint(CODE)


@pytest.mark.parametrize(
    ("old", "new"), [("len(first.frame)", "globals()['CAPTION']"), ("LIMIT = 5", "%time LIMIT = 5")]
)
def test_every_cell_counts_if_the_code_cannot_be_followed(book, old, new):
    code = edited(old, new)
    assert fingerprint(code) != fingerprint(code.replace('"Before"', '"After"'))


def test_an_option_file_counts_if_an_experiment_names_it(book):
    code = edited("lab.server(servers, prepare)", "lab.server(servers, prepare, options=['mine.cnf'])")
    (book / "env/options/mine.cnf").write_text("[mysqld]\nsync_binlog = 0\n")
    before = fingerprint(code)
    (book / "env/options/mine.cnf").write_text("[mysqld]\nsync_binlog = 1\n")
    assert fingerprint(code) != before


def test_two_experiments_may_not_share_a_name(book):
    with pytest.raises(BadInput, match="Two experiments are called first"):
        fingerprint(edited("def second", "def first"))
