"""Runtime, Run and Pending, the base of every program, and scheduling."""
