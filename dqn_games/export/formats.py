"""Writes an agent in the format that the user names."""

from pathlib import Path

from dqn_games.export.whole import WholeAgent
from dqn_games.players.agent import Agent


def export(agent: Agent, format_: str, path: Path) -> None:
    if format_ == "html":
        from dqn_games.export.web_page import write_html

        write_html(agent, path)
        return
    whole = WholeAgent(agent)
    if format_ in ("onnx", "savedmodel"):
        from dqn_games.export import graph

        {"onnx": graph.write_onnx, "savedmodel": graph.write_saved_model}[format_](whole, path)
    else:
        from dqn_games.export import standalone

        standalone.write_kaggle(whole, path)
