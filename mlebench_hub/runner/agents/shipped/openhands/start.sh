#!/usr/bin/env bash
# Runs the OpenHands CLI on the task. It has no browser, and starts no containers.
set -euo pipefail

url=${MODEL_PROVIDER^^}_BASE_URL key=${MODEL_PROVIDER^^}_API_KEY
export LLM_MODEL=$MODEL_PROVIDER/$MODEL LLM_BASE_URL=${!url} LLM_API_KEY=${!key}
export OPENHANDS_CONVERSATIONS_DIR=$LOGS_DIR/conversations OPENHANDS_SUPPRESS_BANNER=1
export LITELLM_LOCAL_MODEL_COST_MAP=True LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True  # no downloads
# It has no setting against fetching its public skills, so git is given an address that is not there.
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url./dev/null.insteadOf
export GIT_CONFIG_VALUE_0=https://github.com/OpenHands/extensions

cd "$CODE_DIR"
openhands --headless --json --override-with-envs --task "$(< "$INSTRUCTIONS_FILE")" "$@" < /dev/null

# It also exits with 0 after an error.
if ! grep -qE '"execution_status": ?"finished"' "$LOGS_DIR"/conversations/*/base_state.json; then
    echo "OpenHands stopped before it had finished." >&2
    exit 1
fi
