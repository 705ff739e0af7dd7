"""Running Python in a process of its own."""

import os
import subprocess
import sys


def python(*arguments, status=0, **environment):
    """Return what it prints; if it is to fail, its errors."""
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr if status else result.stdout
