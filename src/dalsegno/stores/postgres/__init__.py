"""A store in PostgreSQL, shared by the processes of any number of machines."""

from dalsegno.stores.postgres.store import PostgresStore

__all__ = ["PostgresStore"]
