"""Users' code: how it is loaded, blamed, seeded and told apart."""
