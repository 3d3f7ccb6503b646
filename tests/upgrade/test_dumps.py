import gzip

import pytest
import shop
from support import INPUTS, QUICKEST

from remeasure.errors import BadInput
from remeasure.upgrade import dumps

NOW = 1_700_000_000
EVENT = "CREATE DEFINER=app EVENT tidy ON SCHEDULE EVERY 1 HOUR STARTS '2037-01-01' DO DELETE FROM `order`"


@pytest.mark.parametrize(
    ("source", "targets"),
    [
        ("mysql:5.7", ["mysql:8.4", QUICKEST]),
        ("mysql:8.4+gtid_mode=ON+enforce_gtid_consistency=ON", ["mysql:5.7", "mariadb:10.5"]),
        (QUICKEST, ["mysql:9.6"]),
    ],
)
def test_real_dumps_load_across_flavours(make_server, tmp_path, source, targets):
    origin = make_server(source)
    shop.fill(origin, EVENT)
    one = shop.dump(origin, tmp_path / "one.sql", "--events", "shop")
    everything = tmp_path / "all.sql.gz"
    everything.write_bytes(gzip.compress(shop.dump(origin, tmp_path / "all.sql", "--all-databases").read_bytes()))
    for name in targets:
        server = make_server(name)
        for dump in (one, everything):
            server.sql("DROP DATABASE IF EXISTS shop")
            changes = dumps.load(server, dump, NOW)
            assert server.schema == "shop" and server.checksums() == origin.checksums()
            assert server.value("SELECT SUM(cents) FROM taxed") == 900
            server.sql("INSERT INTO `order` VALUES (4, 2, 19)")
            assert server.value("CALL total()") == 760
            assert ("events are disabled" in changes) == (dump is one)
            assert any("own schemas" in change for change in changes) == (dump is everything)
            assert server.value("SELECT COUNT(*) FROM mysql.user WHERE user = 'app'") == 0
            server.schema = "mysql"


@pytest.mark.parametrize("name", ["mysql:8.4", QUICKEST])
def test_a_definer_that_does_not_exist_stops_nothing(make_server, name):
    server = make_server(name)
    dumps.load(server, INPUTS / "shop-dump.sql", NOW)
    assert server.value("SELECT SUM(with_tax(cents)) FROM `order`") == 960


def test_text_in_rows_is_never_adapted(make_server, tmp_path):
    text = "CREATE DEFINER=`app`@`%` utf8mb4_0900_ai_ci"
    (tmp_path / "s.sql").write_text(f"CREATE TABLE t AS SELECT '{text}' AS a; INSERT INTO t VALUES ('{text}');")
    server = make_server()
    assert dumps.load(server, tmp_path / "s.sql", NOW) == []
    assert list(server.sql("SELECT a FROM t")["a"]) == [text, text]
    (tmp_path / "s.sql").write_text("DO 1;\nCREATE TABLE u (a TEXT COLLATE nonsense);")
    with pytest.raises(BadInput, match=r"s\.sql, line 2, .*nonsense"):
        dumps.load(server, tmp_path / "s.sql", NOW)


def test_what_only_its_own_tools_need_is_left_out_of_a_dump(make_server, tmp_path):
    (tmp_path / "s.sql").write_text(
        """/*!999999\\- enable the sandbox mode */
        /*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
        SET @@GLOBAL.GTID_PURGED='a:1';
        /*!50717 PREPARE s FROM @rocksdb_get_is_supported */;
        /*!50717 EXECUTE s */;
        ALTER DATABASE `elsewhere` CHARACTER SET latin1 COLLATE latin1_bin ;"""
    )
    server = make_server()
    assert dumps.load(server, tmp_path / "s.sql", NOW) == ["the dump's replication position is skipped"]
    assert server.value("SELECT @@collation_database") == "latin1_bin"
