openhands:
  requires:
    providers: [openai, anthropic]
    program: openhands
    install: uv tool install --python 3.12 openhands==1.16.0
