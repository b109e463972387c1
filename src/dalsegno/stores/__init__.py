"""Where runs are kept: the protocol, and stores in memory, in SQLite and in PostgreSQL."""

import os
import re

from dalsegno.errors import StoreError
from dalsegno.stores.protocol import Store

_MEANT_FOR_POSTGRES = re.compile(r"^postgres(ql)?:|(^|\s)(host|dbname|password)=")


def store_at(location: "str | os.PathLike[str] | Store") -> Store:
    """The store that a path or a URL names."""
    if not isinstance(location, str | os.PathLike):
        if not hasattr(location, "connect"):
            raise TypeError(f"A store is a path, a URL or a Store, not a {type(location).__name__}.")
        return location
    text = os.fspath(location)
    scheme, is_url, rest = text.partition("://")
    if is_url and scheme in ("postgresql", "postgres"):
        try:
            from dalsegno.stores.postgres import PostgresStore
        except ImportError as error:
            raise StoreError(f"PostgreSQL needs {error.name}: pip install '.[postgres]' in dalsegno's clone") from None
        return PostgresStore(text)
    if is_url and not (scheme == "sqlite" and rest.startswith("/")):
        raise ValueError(f"{scheme}:// is not a store. Use a path, sqlite:///path or postgresql://host/database.")
    if _MEANT_FOR_POSTGRES.search(text):  # not quoted, as it may hold a password
        raise ValueError("A PostgreSQL store is a URL, given as text: postgresql://user@host/database.")
    path = rest[1:] if is_url else text
    if path in ("", ":memory:"):
        raise ValueError("A SQLite store needs a file's path. For a store in memory, pass None.")
    from dalsegno.stores.sqlite import SQLiteStore

    return SQLiteStore(path)
