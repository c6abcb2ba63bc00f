"""The real command in a process of its own, without the seconds that its imports take.

Each process is forked from a server that has imported the large libraries once. A test that is
about the start of a process should use `subprocess` instead.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Nothing here may import huggingface_hub, which reads the environment when it is imported.
IMPORTED_ONCE = [
    "matplotlib.backends.backend_svg",
    "matplotlib.figure",
    "mlebench_hub.cli",
    "mlebench_hub.graders.blind",
    "mlebench_hub.graders.judge",
    "mlebench_hub.prepare",
    "mlebench_hub.report.output",
    "mlebench_hub.runner.control",
    "pyarrow.parquet",
    "sklearn.metrics",
]
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(IMPORTED_ONCE)


def run_command(arguments, cwd, env):
    """Like `subprocess.run` of `mlebench-hub`, with no input and with the output as text."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, "stdout"), Path(folder, "stderr")]
        process = _SERVER.Process(target=_become_command, args=[arguments, cwd, env, streams])
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        output, errors = (path.read_text() for path in streams)
    return subprocess.CompletedProcess(arguments, process.exitcode, output, errors)


def _become_command(arguments, cwd, env, streams):
    for descriptor, path in enumerate(streams, start=1):
        with path.open("a") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["mlebench-hub", *arguments]

    from mlebench_hub.cli import main

    main()
