"""A post's claims, the verdicts that measurements give them, and the record in which a run stores both."""
