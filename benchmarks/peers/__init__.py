"""The workloads on other libraries. Each is imported only by the process that measures it."""
