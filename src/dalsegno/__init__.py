from dalsegno.chain import Chain, HumanStep, LLMStep, ToolStep

__all__ = ["Chain", "HumanStep", "LLMStep", "ToolStep"]
