# `kwargs` are keys of Codex's config.toml, as in --set kwargs.model_reasoning_effort=high
codex:
  requires:
    providers: [openai]
    program: codex
    install: npm install -g @openai/codex@0.177.3
  kwargs_type: omegaconf
  kwargs:
    web_search: disabled
