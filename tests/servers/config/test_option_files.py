import pytest
from support import INPUTS

from remeasure.errors import BadInput
from remeasure.servers.config import option_files

CLEAN = """[mysqld]
join_buffer_size = 1M  # a comment
; another
sql_mode = "A,B"
ft_boolean_syntax = '# it stays'
skip-log-bin
"""
ARGUMENTS = ["--join-buffer-size=1M", "--sql-mode=A,B", "--ft-boolean-syntax=# it stays", "--skip-log-bin"]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("a comment", "café").encode("cp1252"),
        CLEAN.replace(" = ", "\t=\N{NO-BREAK SPACE}").replace("mysqld", " MySQLd ").rstrip().encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "my.cnf").write_bytes(saved)
    read = list(option_files.read_file(tmp_path / "my.cnf"))
    assert [option.argument for option in read] == ARGUMENTS
    assert {option.group for option in read} == {"mysqld"}


def test_a_production_file_passes_on_no_path_port_or_account():
    read = [option for option in option_files.read_file(INPUTS / "production.cnf") if option.group == "mysqld"]
    passed = [option.argument for option in read if not option.is_reserved]
    assert not [argument for argument in passed if "/" in argument or "3306" in argument or "0.0.0.0" in argument]
    assert {"--log-bin=binlog", "--slow-query-log=1", "--innodb-log-file-size=64M"} < set(passed)
    assert passed[-2:] == ["--innodb-buffer-pool-size=384M", "--sort-buffer-size=512k"]


@pytest.mark.parametrize(
    "line", ["datadi=/srv", "log-bin-ind=/srv/x", "some_new_option=../x", "skip-grant-tables", "loose-wsrep-on"]
)
def test_what_could_reach_outside_is_ours_even_when_abbreviated_or_unknown(line):
    assert option_files.parse(line, "here").is_reserved


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("sync_binlog = 0\n", r"line 1: .*\[mysqld\]"),
        ("[mysqld]\n!include gone.cnf\n", "line 2: there is no"),
        ("[mysqld]\n!include my.cnf\n", "include itself"),
        ("[mysqld]\n\nsync binlog = 0\n", "line 3: 'sync …'"),
        ("[mysqld]\n!includedir my.cnf\n", "line 2: there is no folder"),
        ("[mysqld]\n!include /dev/zero\n", "line 2: there is no file"),
        pytest.param("[mysqld]\na=" + '\\"' * 3000, "line 2 is over the limit", id="long"),
        pytest.param("[mysqld]\n" + "a=1\n" * 2001, "limit of 2,000 options", id="many"),
        ("[mysqld]\n\0\0", "not text"),
    ],
)
def test_a_fault_names_its_line(tmp_path, text, said):
    (tmp_path / "my.cnf").write_text(text)
    with pytest.raises(BadInput, match=said):
        option_files.read_file(tmp_path / "my.cnf")


def test_includes_that_multiply_are_cut_short(tmp_path):
    for depth in range(9):
        (tmp_path / f"{depth}.cnf").write_text(f"!include {depth + 1}.cnf\n" * 50)
    (tmp_path / "9.cnf").write_text("")
    with pytest.raises(BadInput, match="limit of 200 files"):
        option_files.read_file(tmp_path / "0.cnf")


def test_as_in_the_server_an_open_quote_hides_a_comment_and_other_groups_may_hold_anything(tmp_path):
    (tmp_path / "my.cnf").write_text("[mysql]\nnot an option\n[mysqld] # ours\nft_boolean_syntax = it's #1\n")
    assert [(one.value, one.where) for one in option_files.read_file(tmp_path / "my.cnf")] == [
        ("it's #1", "my.cnf, line 4")
    ]


def test_a_file_that_is_sent_away_keeps_its_lines_and_loses_its_secrets(tmp_path):
    read = option_files.read_file(INPUTS / "production.cnf")
    (tmp_path / "sent.cnf").write_text(text := option_files.as_file(read))
    again = option_files.read_file(tmp_path / "sent.cnf")
    assert [one.where for one in again] == [one.where for one in read] and "not#a" not in text
    passed = [one for one in read if one.is_for_a_server and not one.is_reserved]
    assert [one for one in again if not one.is_reserved] == passed
