"""AG-UI 1.0. A thread is a session, and one of our runs spans an AG-UI run and those that resume it."""

from dalsegno.server.agui.endpoint import router

__all__ = ["router"]
