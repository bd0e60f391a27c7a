"""`kibitz annotate`: has models answer a question about each episode or reading stage of a run."""
