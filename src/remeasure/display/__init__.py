"""Present results as figures, tables and sentences, for notebooks, the site and the terminal."""
