"""The workloads on dalsegno, through its public API."""
