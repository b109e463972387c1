"""What the tests of the promises share with the long campaigns."""
