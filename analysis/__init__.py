"""Trial tables, reinforcement-learning models, fits, statistics and figures."""
