import re

import pytest
from support import INPUTS, ROOT

from remeasure.errors import BadInput
from remeasure.programs import conda
from remeasure.servers import catalogue, names


@pytest.mark.parametrize(
    ("text", "release"),
    [
        ("mysql:8.0.19", "mysql:8.0.19"),
        ("mysql:8.4", "mysql:8.4.2"),
        ("mysql:8.0", "mysql:8.0.33"),
        ("mysql:8", "mysql:8.4.2"),
        ("MySQL:5.7", "mysql:5.7.20"),
        ("mariadb:10.11", "mariadb:10.11"),
        ("mariadb:latest", "mariadb:11.8"),
    ],
)
def test_a_series_means_its_newest_release(text, release):
    assert names.parse(text).release.name == release


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mysql:8.10", "no server 'mysql:8.10' in the catalogue. Did you mean 'mysql:8.4.2'"),
        ("mysql:8.0.2", "Did you mean 'mysql:8.0.19'"),
        ("mariadb:10.1", "Did you mean 'mariadb:10.5'"),
        ("mysq:8.4", "Did you mean 'mysql:8.4'"),
        ("maria:11.8", "Did you mean 'mariadb:11.8'"),
        ("8.4", "did you mean 'mysql:8.4'"),
        ("mysql:8.4+", "no option file or setting"),
        ("mysql:8.4+nowhere.cnf", "no option file 'nowhere.cnf'"),
        ("mysql:8.4+datadir=/srv", "datadir cannot be set"),
        ("mysql:8.4+loose-bind-address=0.0.0.0", "bind_address cannot be set"),
        ("mysql:8.4+a b=1", "not the name of an option"),
        ("mysql:8.4+~my.cnf", "no option file '~my.cnf'"),
        ("mysql://me@localhost/shop", "with no schema or options"),
        ("mysql://localhost", "as in mysql://user@host:3306"),
        ("docker://", "does not name an image"),
    ],
)
def test_the_error_for_a_bad_name_gives_a_remedy(text, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        names.parse(text)


@pytest.mark.parametrize("scheme", ["mysql", "mysql+pymysql"])
def test_a_password_in_an_address_is_not_echoed(scheme):
    with pytest.raises(BadInput) as caught:
        names.parse(f"{scheme}://me:secret@localhost")
    assert "secret" not in str(caught.value)


def test_parts_apply_left_to_right_and_the_label_has_no_folder():
    name = names.parse(f"mysql:8.4+join_buffer_size=2M+{INPUTS}/windows.ini+join_buffer_size=4M")
    assert [option.value for option in name.options if option.name == "join_buffer_size"] == ["2M", "1M", "4M"]
    assert name.label == "mysql:8.4+join_buffer_size=2M+windows.ini+join_buffer_size=4M"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mysql:8.4, mariadb:11.8,", ["mysql:8.4", "mariadb:11.8"]),
        ("mysql:8.4+sql_mode=A,B,docker://x:1", ["mysql:8.4+sql_mode=A,B", "docker://x:1"]),
        ("mysql:8.4+optimizer_switch=mrr=on,icp=off", ["mysql:8.4+optimizer_switch=mrr=on,icp=off"]),
        ("mysql:8.4,9.6", ["mysql:8.4", "9.6"]),
    ],
)
def test_a_comma_separates_servers_but_not_a_setting(text, expected):
    assert names.split(text) == expected


@pytest.mark.parametrize(
    ("label", "source"),
    [
        ("mysql:8.4", "mysql:8.4"),
        ("mysql:8.4#2", "mysql:8.4"),
        ("mysql:8.4+no-such-file.cnf+sync_binlog=0#12", "mysql:8.4"),
        ("docker://mysql:8.4+sync_binlog=0", "docker://mysql:8.4"),
        ("…/builds/patch#2/install+prod.cnf", "…/builds/patch#2/install"),
        ("your-server#2", "your-server"),
    ],
)
def test_source_of_drops_the_options_and_the_number_without_reading_files(label, source):
    assert names.source_of(label) == source


def test_every_conda_release_is_locked_by_hash_and_no_lock_holds_an_address():
    for release in catalogue.releases():
        if not release.suite:
            pins = conda.read_lock(release.lock)
            assert {pin.version for pin in pins if pin.name in ("mysql", "mysql-server")} == {release.version}
            assert all(re.fullmatch("[0-9a-f]{64}", pin.sha256) for pin in pins)
    assert [path.name for path in ROOT.glob("env/**/*.txt") if "://" in path.read_text()] == []
