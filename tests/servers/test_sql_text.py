import pytest

from remeasure.servers import sql_text
from remeasure.servers.external import sql_guard


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("SELECT * FROM t WHERE a = 1", "select  *\nfrom `t` /* app */ where a=-2.5e3", True),
        ("SELECT 'a' IN (1, 2)", "SELECT \"it's\" IN (x'00', NULL, 3)", True),
        ("INSERT INTO t VALUES (1, 'a')", "INSERT INTO t VALUES (2, NULL), (3, 'b')", True),
        ("SELECT a FROM t1", "SELECT a FROM t2", False),
        ("SELECT a FROM t WHERE b < 1", "SELECT a FROM t WHERE b > 1", False),
    ],
)
def test_a_shape_ignores_values_and_layout(one, other, alike):
    assert (sql_text.fingerprint(one) == sql_text.fingerprint(other)) is alike


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT c.name, 'shop.order; DROP DATABASE shop' FROM customer c -- mysql.user",
        "(SELECT 1) UNION (SELECT 2)",
        "/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */",
        "/*!40000 ALTER TABLE `grant` DISABLE KEYS */",
        "CREATE TABLE t (password TEXT, `tablespace` INT) ENGINE=InnoDB",
        "EXPLAIN FORMAT=TREE SELECT 1",
        "SELECT tablespace FROM car WHERE engine = 'V8'",
        "ALTER DATABASE CHARACTER SET latin1 COLLATE latin1_bin",
        "CREATE PROCEDURE p() UPDATE t SET granted = 1, executed_at = NOW()",
        "UPDATE t SET password = 'x', role = 1",
        "CREATE DEFINER=CURRENT_USER PROCEDURE p() BEGIN CREATE TEMPORARY TABLE x (a INT); DROP TABLE x; END",
    ],
)
def test_work_in_one_schema_passes_the_fence(sql):
    assert sql_guard.objection(sql, {"shop", "mysql"}) is None


@pytest.mark.parametrize(
    "sql",
    [
        "USE shop",
        "CREATE DATABASE /*!32312 IF NOT EXISTS*/ `new`",
        "/*!40000 DROP DATABASE IF EXISTS `shop`*/",
        "DELETE FROM shop.customer",
        "SELECT * FROM `Shop` . `order`",
        "RENAME TABLE t TO shop.t",
        "SET GLOBAL max_connections = 1",
        "SET @a = 1, @@global.max_connections = 1",
        "SET PERSIST max_connections = 1",
        "SET PASSWORD = 'x'",
        "CREATE USER x",
        "GRANT ALL ON *.* TO x",
        "FLUSH TABLES",
        "EXPLAIN FOR CONNECTION 1",
        "ALTER DATABASE shop CHARACTER SET latin1",
        "PREPARE s FROM 'DROP DATABASE shop'",
        "SELECT 1 INTO OUTFILE 'x'",
        "LOAD DATA INFILE 'x' INTO TABLE t",
        "CREATE TABLE t (a INT) ENGINE=FEDERATED",
        "CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO DO 1",
        "CREATE PROCEDURE p() BEGIN SET GLOBAL max_connections = 1; END",
        "CREATE PROCEDURE p() DROP DATABASE shop",
        "CREATE TRIGGER x AFTER INSERT ON t FOR EACH ROW DELETE FROM shop.customer",
    ],
)
def test_what_could_reach_further_does_not(sql):
    assert sql_guard.objection(sql, {"shop", "mysql"})
