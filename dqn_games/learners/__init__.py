"""How it is learned: targets, replays, self-play, and a file per learner."""
