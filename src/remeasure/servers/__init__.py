"""Real MySQL and MariaDB servers. A flavour says which commands to run, and a runtime says where they run."""
