"""Plays an exported agent as on a machine that has only NumPy: python -I elsewhere.py FOLDER [ALLOWED_MODULE...]"""

import importlib.util
import pickle
import sys
from pathlib import Path

folder, *allowed = sys.argv[1:]


class OnlyNumpy:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] not in {"numpy", *allowed, *sys.stdlib_module_names}:
            raise ModuleNotFoundError(f"No module named {name!r}")


sys.meta_path.insert(0, OnlyNumpy())
sys.path.append(folder)
spec = importlib.util.spec_from_file_location("handed_in", Path(folder, "agent.py"))
agent = importlib.util.module_from_spec(spec)  # as graders do, this leaves it out of sys.modules
spec.loader.exec_module(agent)
boards, legal = pickle.loads(Path(folder, "asked.pickle").read_bytes())
answers = agent.act(boards, legal), agent.q_values(boards)
Path(folder, "answers.pickle").write_bytes(pickle.dumps(answers))
