#!/usr/bin/env bash
# Runs the Codex CLI on the task. Each argument is a KEY=VALUE of its configuration.
set -euo pipefail

export CODEX_HOME=$AGENT_DIR/state
mkdir -p "$CODEX_HOME"
cat > "$CODEX_HOME/config.toml" <<END
model_provider = "gateway"
allow_login_shell = false  # a login shell may reset PATH, and lose the image's Python
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
# These call other servers or other models.
features = { apps = false, plugins = false, image_generation = false }

[model_providers.gateway]
name = "gateway"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
END

cd "$CODE_DIR"
codex --version
# It is already in a sandbox, inside which its own cannot start.
codex exec --model "$MODEL" --json --skip-git-repo-check "${@/#/--config=}" \
    --dangerously-bypass-approvals-and-sandbox - < "$INSTRUCTIONS_FILE" |
    tee "$LOGS_DIR/trajectory.jsonl"
