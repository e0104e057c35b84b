"""Users' code is loaded, blamed, seeded and told apart here."""
