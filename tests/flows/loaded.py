"""A process that has imported all but Prefect, and forks one child for each line of its input.

Those imports take most of a short command's time. Prefect is left out, as it reads its settings
from the environment when it is imported.
"""

import gc
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import lvqfro.tasks.publish
import lvqfro.tasks.survey
import lvqfro.tasks.validate  # noqa: F401


def fork_for_each_job():
    """Returns only in a child, with its code. A file beside its log gets its id and its status."""
    for line in sys.stdin:
        job = json.loads(line)
        if os.fork():
            continue
        if child := os.fork():
            Path(job["log"] + ".pid").write_text(str(child))
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            Path(job["log"] + ".status").write_text(str(status))
            os._exit(0)
        os.setsid()
        os.chdir(job["folder"])
        os.environ.clear()
        os.environ.update(job["env"])
        for stream in (1, 2):
            os.dup2(os.open(job["log"], os.O_WRONLY | os.O_APPEND), stream)
        return job["code"]
    with suppress(ChildProcessError):
        while True:
            os.wait()
    sys.exit()


gc.freeze()  # or each child would walk, and so copy, all that was imported
exec(fork_for_each_job(), {"__name__": "__main__"})
