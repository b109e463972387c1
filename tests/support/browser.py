"""A real browser and Node.js, both installed from conda-forge.

`python -m tests.support.browser PROGRAM ARGUMENTS…` runs one of Node's programs, such as tsc.
"""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support import conda

# conda-forge's Firefox declares none of the libraries that it loads.
_FIREFOX = ("firefox", "geckodriver", "gtk3", "alsa-lib", "dbus", "xorg-libxtst", "fonts-conda-forge")


def node(*command, **options):
    """Run node, npm or tsc."""
    prefix = conda.install("node", "nodejs>=22", "typescript>=5.9,<6")
    environment = os.environ | {
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "CONDA_PREFIX": str(prefix),
    }
    return subprocess.run([prefix / "bin" / command[0], *command[1:]], env=environment, check=False, **options)


@contextmanager
def firefox():
    from selenium import webdriver

    prefix = conda.install("browser", *_FIREFOX)
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin" / "FirefoxApp" / "firefox")
    options.add_argument("--headless")
    options.enable_bidi = True
    options.set_preference("network.dns.disabled", True)  # which leaves it nothing to reach but 127.0.0.1
    options.set_preference("network.proxy.type", 0)
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "FONTCONFIG_FILE": str(prefix / "etc" / "fonts" / "fonts.conf"),
    }
    service = webdriver.FirefoxService(str(prefix / "bin" / "geckodriver"), env=environment)
    with webdriver.Firefox(options, service) as driver:
        yield driver


@pytest.fixture(scope="session")
def browser():
    with firefox() as driver:
        yield driver


if __name__ == "__main__":
    sys.exit(node(*sys.argv[1:]).returncode)
