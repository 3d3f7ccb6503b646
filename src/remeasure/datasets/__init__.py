"""Data for experiments: seeded generators, public data sets, and a reader for users' CSV files."""

from remeasure.datasets.column_values import rough_width
from remeasure.datasets.csv_import.data_file import DataFile
from remeasure.datasets.generated import category_graph, join_keys, timetable
from remeasure.datasets.geonames import cities, countries, languages
from remeasure.datasets.keys import Keys
from remeasure.datasets.osm_nodes import map_nodes
from remeasure.datasets.sizes import table_bytes

__all__ = [
    "DataFile",
    "Keys",
    "category_graph",
    "cities",
    "countries",
    "join_keys",
    "languages",
    "map_nodes",
    "rough_width",
    "table_bytes",
    "timetable",
]
