#!/usr/bin/env bash
# Fine-tunes a timm model on a task's pictures or scans.
set -euo pipefail

agent=${AGENT_DIR:-/home/agent}
if [[ -d /opt/vision ]]; then
    export PATH=/opt/vision/bin:$PATH
fi

cp "$agent"/vision/*.py "${CODE_DIR:-/home/code}"
cd "$agent"
"${TIMM_PYTHON:-python}" -B -u -m vision "$@" 2>&1 | tee "${LOGS_DIR:-/home/logs}/vision.log"
