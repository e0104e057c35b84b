"""Runs a pygame script, unchanged, as an environment. Each copy of the script is a process.

In the trainer, `game` is the game, `env` talks to the processes, `source` reads the script's files, and `rehearsal`
tries the script out. In each process, `runner` plays it, `variables` reads its score, and `isolation` keeps its
episodes apart. `messages` has what the two sides send to each other.
"""
