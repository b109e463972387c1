import pytest

from dalsegno.models.providers import PROVIDERS
from dalsegno.models.remote import RemoteModel


@pytest.fixture(autouse=True)
def no_ambient_provider(monkeypatch):
    """A developer's own keys and addresses must not reach these tests."""
    for provider in PROVIDERS.values():
        monkeypatch.delenv(provider.url_variable, raising=False)
        monkeypatch.delenv(provider.key_variable, raising=False)


@pytest.fixture(autouse=True)
async def models_get_closed(monkeypatch):
    """Do for each test what a runtime does when it closes."""
    used, stream = set(), RemoteModel.stream
    monkeypatch.setattr(RemoteModel, "stream", lambda model, request: used.add(model) or stream(model, request))
    yield
    for model in used:
        await model.aclose()
