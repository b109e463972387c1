pytest_plugins = [
    "tests.support.llama",
    "tests.support.postgres",
    "tests.support.stores",
    "tests.support.strict",
]
