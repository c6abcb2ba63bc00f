#!/usr/bin/env bash
# Runs Claude Code on the task. The arguments are its own options.
set -euo pipefail

export CLAUDE_CONFIG_DIR=$AGENT_DIR/state
export IS_SANDBOX=1  # or it would not run unattended as root
# Its subagents and small jobs would otherwise call other models.
export ANTHROPIC_DEFAULT_{HAIKU,SONNET,OPUS}_MODEL="$MODEL" CLAUDE_CODE_SUBAGENT_MODEL="$MODEL"
# By default, a command is stopped after two minutes.
export BASH_{DEFAULT,MAX}_TIMEOUT_MS=$((${TIME_LIMIT_SECS%.*} * 1000))

cd "$CODE_DIR"
claude --version
claude --print --model "$MODEL" --dangerously-skip-permissions \
    --output-format stream-json --verbose "$@" < "$INSTRUCTIONS_FILE" |
    tee "$LOGS_DIR/trajectory.jsonl"
