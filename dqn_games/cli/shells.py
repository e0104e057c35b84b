"""Commands that the user can paste into the shell that they started us from."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from dqn_games.support.errors import printable


def command_line(name: str, *words: object) -> str:
    """It works whatever the paths hold, and with the environment not activated."""
    beside = Path(sys.argv[0]).absolute().with_name(name)
    found, ours = shutil.which(name), shutil.which(beside)
    texts = [name if found and (not ours or Path(found).samefile(ours)) else str(beside)]
    texts += [f".{os.sep}{word}" if isinstance(word, Path) and str(word)[0] in "-~" else str(word) for word in words]
    shell = current_shell()
    line = " ".join(map({"powershell": _for_powershell, "cmd": _for_cmd, "sh": _for_sh}[shell], texts))
    return f"& {line}" if shell == "powershell" and line.startswith("'") else line


def current_shell() -> str:
    """On Windows, the nearest shell among this process's ancestors."""
    if sys.platform != "win32":
        return "sh"
    shells = {"powershell.exe": "powershell", "pwsh.exe": "powershell", "cmd.exe": "cmd", "bash.exe": "sh"}
    with contextlib.suppress(psutil.Error, OSError):  # psutil translates only some of the system's errors
        for parent in psutil.Process().parents():
            if shell := shells.get(parent.name().lower()):
                return shell
    return "powershell"


def _for_sh(word: str) -> str:
    """What cannot be shown is spelled in bytes, as bash and zsh read them."""
    if printable(word) == word:
        return shlex.quote(word)
    spelled = (
        c if printable(c) == c and c not in "'\\" else "".join(f"\\{b:03o}" for b in os.fsencode(c)) for c in word
    )
    return f"$'{''.join(spelled)}'"


def _for_powershell(word: str) -> str:
    if re.fullmatch(r"--[a-z-]+|[0-9]+|[A-Za-z.][\w.:\\/-]*", word, re.ASCII):
        return word
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"  # curly quotes end a string too


def _for_cmd(word: str) -> str:
    if re.fullmatch(r"[\w.:\\/-]+", word, re.ASCII):
        return word
    # Quotes do not keep %NAME% from being expanded.
    return '"' + subprocess.list2cmdline([f" {word}"])[2:].replace("%", '"^%"')
