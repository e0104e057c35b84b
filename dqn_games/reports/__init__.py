"""Results for people to read: cards, standings, analyses and plots."""
