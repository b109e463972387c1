"""The long runs of the tests of the promises. docs/guarantees.md has their counts."""
