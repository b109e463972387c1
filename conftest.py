pytest_plugins = [
    "tests.support.browser",
    "tests.support.llama",
    "tests.support.postgres",
    "tests.support.stores",
    "tests.support.strict",
]
