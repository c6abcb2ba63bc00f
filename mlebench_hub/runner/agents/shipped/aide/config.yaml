# `kwargs` are AIDE's own settings. --model replaces the two models below.
defaults: &defaults
  start: aide/start.sh
  dockerfile: aide/Dockerfile
  kwargs_type: omegaconf
  requires:
    providers: [openai]  # the fork cannot call tools with Anthropic's API, and its reviews need that
    model_in_kwargs: [agent.code.model, agent.feedback.model]
    module: aide
  env_vars:
    OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

settings: &settings
  agent.code.model: gpt-4o-2024-08-06
  agent.feedback.model: gpt-4o-2024-08-06
  agent.steps: 500
  agent.search.max_debug_depth: 20
  agent.search.debug_prob: 1
  exec.timeout: 32400

aide:
  <<: *defaults
  kwargs: *settings

# A few steps, to try a setup.
aide/dev:
  <<: *defaults
  kwargs:
    <<: *settings
    agent.steps: 8

# Your own OpenAI-compatible server, which serves its model under the name `local`.
aide/local:
  <<: *defaults
  kwargs:
    <<: *settings
    agent.code.model: local
    agent.feedback.model: local
  env_vars:
    OPENAI_BASE_URL: ${{ secrets.OPENAI_BASE_URL }}
    OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
