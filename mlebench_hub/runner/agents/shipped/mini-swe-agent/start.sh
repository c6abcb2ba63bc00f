#!/usr/bin/env bash
# Runs mini-swe-agent on the task. Each argument is a KEY=VALUE of its configuration.
set -euo pipefail

export MSWEA_CONFIGURED=true MSWEA_COST_TRACKING=ignore_errors  # no questions; any model's name
export LITELLM_LOCAL_MODEL_COST_MAP=True LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True  # no downloads
trajectory=$LOGS_DIR/trajectory.json

cd "$CODE_DIR"
# By default, a command is stopped after 30 seconds.
mini --model "$MODEL_PROVIDER/$MODEL" --task "$(< "$INSTRUCTIONS_FILE")" --output "$trajectory" \
    --yolo --exit-immediately --config mini.yaml \
    --config "environment.timeout=${TIME_LIMIT_SECS%.*}" "${@/#/--config=}" < /dev/null

# It also exits with 0 when it gives up. A limit that the user set is not a failure.
if ! grep -qE '"exit_status": "(Submitted|LimitsExceeded|TimeExceeded)"' "$trajectory"; then
    echo "mini-swe-agent gave up: $(grep -m 1 -o '"exit_status": "[^"]*"' "$trajectory")" >&2
    exit 1
fi
