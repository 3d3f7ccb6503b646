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
    options = list(option_files.read_file(tmp_path / "my.cnf"))
    assert [option.argument for option in options] == ARGUMENTS
    assert {option.group for option in options} == {"mysqld"}


def test_a_production_file_passes_on_no_path_port_or_account():
    options = [option for option in option_files.read_file(INPUTS / "production.cnf") if option.group == "mysqld"]
    passed = [option.argument for option in options if not option.is_reserved]
    assert not [argument for argument in passed if "/" in argument or "3306" in argument or "0.0.0.0" in argument]
    assert {"--log-bin=binlog", "--slow-query-log=1", "--innodb-log-file-size=64M"} < set(passed)
    assert passed[-2:] == ["--innodb-buffer-pool-size=384M", "--sort-buffer-size=512k"]


@pytest.mark.parametrize(
    "line", ["datadi=/srv", "log-bin-ind=/srv/x", "some_new_option=../x", "skip-grant-tables", "loose-wsrep-on"]
)
def test_an_option_that_could_reach_outside_is_reserved_even_when_abbreviated_or_unknown(line):
    assert option_files.parse(line, "here").is_reserved


@pytest.mark.parametrize(
    ("text", "message"),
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
def test_an_error_in_a_file_names_its_line(tmp_path, text, message):
    (tmp_path / "my.cnf").write_text(text)
    with pytest.raises(BadInput, match=message):
        option_files.read_file(tmp_path / "my.cnf")


def test_the_number_of_included_files_is_limited(tmp_path):
    for depth in range(9):
        (tmp_path / f"{depth}.cnf").write_text(f"!include {depth + 1}.cnf\n" * 50)
    (tmp_path / "9.cnf").write_text("")
    with pytest.raises(BadInput, match="limit of 200 files"):
        option_files.read_file(tmp_path / "0.cnf")


def test_as_in_the_server_an_open_quote_hides_a_comment_and_other_groups_may_hold_anything(tmp_path):
    (tmp_path / "my.cnf").write_text("[mysql]\nnot an option\n[mysqld] # ours\nft_boolean_syntax = it's #1\n")
    assert [(option.value, option.where) for option in option_files.read_file(tmp_path / "my.cnf")] == [
        ("it's #1", "my.cnf, line 4")
    ]


def test_as_file_keeps_the_original_line_numbers_and_removes_secrets(tmp_path):
    options = option_files.read_file(INPUTS / "production.cnf")
    (tmp_path / "sent.cnf").write_text(text := option_files.as_file(options))
    reread = option_files.read_file(tmp_path / "sent.cnf")
    assert [option.where for option in reread] == [option.where for option in options] and "not#a" not in text
    passed = [option for option in options if option.is_in_server_group and not option.is_reserved]
    assert [option for option in reread if not option.is_reserved] == passed
