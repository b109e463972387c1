"""Agents: a model that calls tools in rounds, written as a flow."""

from dalsegno.agent.agent import Agent

__all__ = ["Agent"]
