# `kwargs` are keys of its own config, as in --set kwargs.model.model_kwargs.temperature=0
mini-swe-agent:
  requires:
    providers: [openai, anthropic]
    program: mini
    install: uv tool install mini-swe-agent==2.4.6
  kwargs_type: omegaconf
  kwargs:
    agent.step_limit: 0  # no limit
    agent.cost_limit: 0  # no limit: use --max-cost
