"""`audit.json`, which holds the latest findings on each run."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from mlebench_hub.common.files import write_atomically
from mlebench_hub.errors import UsageError
from mlebench_hub.report.findings import AUDIT_FILE, Audit, AuditedRun
from mlebench_hub.report.inputs.flagging import submission_key

log = logging.getLogger(__name__)


def earlier_findings(folder: Path) -> list[AuditedRun]:
    """Read the saved findings. If the folder is read-only, fail now and not after the audit."""
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise UsageError(f"{folder} cannot be written to.", hint="Choose another --output-dir.")
    path = folder / AUDIT_FILE
    # `audit --json > audit.json` has emptied it by now.
    return Audit.read(path).runs if path.exists() and path.stat().st_size else []


def save_findings(audit: Audit, earlier: Sequence[AuditedRun], folder: Path) -> None:
    redone = {run.run_id or submission_key(run) for run in audit.runs}
    kept = [run for run in earlier if (run.run_id or submission_key(run)) not in redone]
    content = audit.model_copy(update={"runs": kept + audit.runs}).as_bytes()
    write_atomically(folder / AUDIT_FILE, content)
    log.info("Wrote %s", folder / AUDIT_FILE)
