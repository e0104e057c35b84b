"""Draws the manual's picture of what a pixel agent sees: python -m benchmarks.pipeline"""

from pathlib import Path

import pygame
from matplotlib.figure import Figure

import dqn_games
from dqn_games.evaluation.pictures import save_figure
from dqn_games.games.connect4.frame import draw
from tests.support import played

if __name__ == "__main__":
    agent = dqn_games.load_agent("pretrained:classic")
    boards = played(agent.game, "44355").board
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    drawn, seen, values = figure.subplots(1, 3)
    drawn.imshow(pygame.surfarray.array3d(draw(boards[0])).swapaxes(0, 1))
    drawn.set_title("1. pygame draws 700×700")
    seen.imshow(agent.game.encoders()["pixels"]()(boards)[0, :, :, 0], cmap="gray", vmin=0, vmax=255)
    seen.set_title("2. OpenCV reduces it to 60×60")
    values.bar(range(1, 8), agent.q_values(boards)[0])
    values.set(title="3. the network gives Q, for red", xlabel="column")
    save_figure(figure, Path("docs/pipeline.png"))
