"""Fixtures for the tests of pages: a real browser, and servers on loopback."""

import os
import shutil
import threading

import pytest

import pgfs

SCRIPT = "</script><script>document.title='run'</script>"
IMAGE = "<img src=x onerror=\"document.title='run'\">"
FLAGS = """headless disable-gpu disable-quic no-first-run
disable-background-networking disable-component-update disable-sync"""


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("The browser tests need chromium and chromedriver on PATH.")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["no-sandbox"] * is_root:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.set_script_timeout(120)
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    """Opens an address, or a document."""

    def visit(page, width=900):
        if not page.startswith("http"):
            (path := tmp_path / "page.html").write_text(page, encoding="utf-8")
            page = path.as_uri()
        screen = {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
        browser.get(page)
        return browser

    yield visit
    assert browser.get_log("browser") == []  # no script failed, and nothing was refused or fetched


@pytest.fixture
def serve():
    """Starts an application on a free port of loopback, and gives its address."""
    from pgfs.server.routes import listen, make_server

    running = []

    def serve(app):
        listener, server = listen("127.0.0.1", 0), make_server(app)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        running.append((server, thread := threading.Thread(target=server.run, args=([listener],))))
        thread.start()
        return address

    yield serve
    for server, thread in running:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def hostile():
    tables = {
        SCRIPT: ([IMAGE, "$well^$"], [], [0.5, 0.5]),
        IMAGE: ([SCRIPT, "<!--", "never"], [SCRIPT], [[0.9, 0.1, 0], [0.1, 0.9, 0]]),
    }
    return pgfs.Acquirer(pgfs.Network.from_tables(tables), SCRIPT)
