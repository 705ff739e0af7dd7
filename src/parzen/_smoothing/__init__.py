"""Windows laid over samples: their domain, their sum, and the choice of their width."""
