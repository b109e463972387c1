pytest_plugins = [
    "tests.support.llama",
    "tests.support.strict",
]
