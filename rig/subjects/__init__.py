"""Animals: who is registered, their records, and their fluid."""
