"""Headless Chromium, for the page's tests and its benchmark."""

import contextlib
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait


@contextlib.contextmanager
def chromium():
    """Both programs come from PATH. Given them, Selenium downloads nothing."""
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and driver, "this needs chromium and chromedriver on PATH (Debian: chromium and chromium-driver)"
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-dev-shm-usage --disable-sync"
    flags += " --disable-background-networking --disable-component-update"
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in [*flags.split(), "--host-resolver-rules=MAP * ~NOTFOUND", *as_root]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        running.set_script_timeout(300)
        yield Tab(running)


class Tab:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def open(self, path, address="", width=1280, height=800):
        self.driver.get("about:blank")
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": width < 500})
        self.driver.get(f"{Path(path).absolute().as_uri()}#{address}")
        self.settle()

    def settle(self):
        """Wait until the agent has answered all that it was asked."""
        WebDriverWait(self.driver, 60, 0.02).until(lambda _: self.run("return !catchingUp"))

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).get_property("textContent")

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def tap(self, selector):
        box = self.run("return document.querySelector(arguments[0]).getBoundingClientRect()", selector)
        middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for event, points in (("touchStart", [middle]), ("touchEnd", [])):
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": event, "touchPoints": points})
        self.run("return new Promise((done) => requestAnimationFrame(() => setTimeout(done, 50)))")
        self.settle()

    def press(self, keys):
        webdriver.ActionChains(self.driver, 0).send_keys(keys).perform()
        self.settle()

    def ask(self, games, budget=0):
        """The agent's answers about the position after each list of columns, with no limit on its time."""
        each = "(moves) => ask(Position.after(about.configuration, moves), arguments[1], Infinity)"
        return self.run(f"return Promise.all(arguments[0].map({each}))", games, budget)
