"""Agents: folders with a `start.sh`, and perhaps a `config.yaml` and a `Dockerfile`."""

from mlebench_hub.runner.agents.agent import Agent, sif_path
from mlebench_hub.runner.agents.lookup import agent_of, find_agent

__all__ = ["Agent", "agent_of", "find_agent", "sif_path"]
