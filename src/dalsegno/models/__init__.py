"""Models: the protocol that agents and chains call, and the providers that implement it."""

from dalsegno.models.names import model
from dalsegno.models.protocol import Model, Reply, Request, ToolSpec

__all__ = ["Model", "Reply", "Request", "ToolSpec", "model"]
