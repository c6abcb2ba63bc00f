# `kwargs` are options of `claude`, as in --set kwargs.effort=high
claude-code:
  requires:
    providers: [anthropic]
    program: claude
    install: npm install -g @anthropic-ai/claude-code@2.1.358
  kwargs:
    disallowed-tools: WebSearch,WebFetch
  env_vars:
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1  # telemetry, error reports and updates
    CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: 1  # a training run there would end with the last reply
