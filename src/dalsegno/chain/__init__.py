"""Chains: graphs of steps, written in Python, YAML or JSON."""

from dalsegno.chain.chain import Chain
from dalsegno.chain.steps import HumanStep, LLMStep, ToolStep

__all__ = ["Chain", "HumanStep", "LLMStep", "ToolStep"]
