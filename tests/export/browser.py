"""A headless browser, for the pages' tests and their benchmark.

It is Chromium, unless PAGE_BROWSER is `firefox` or `webkit`. WebKit needs a display, such as `xvfb-run` gives.
All programs come from PATH. Given them, Selenium downloads nothing. Debian's packages are chromium and chromium-driver,
firefox-esr (conda-forge has geckodriver), and webkit2gtk-driver. Only Chromium's driver can imitate a phone.
"""

import contextlib
import itertools
import json
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput

from tests.export.keys import CONTROL

BROWSER = os.environ.get("PAGE_BROWSER", "chromium")


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"this needs {names[0]} on PATH; the top of tests/export/browser.py names the packages"
    return found


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-dev-shm-usage --disable-sync"
    flags += " --disable-background-networking --disable-component-update"
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in [*flags.split(), "--host-resolver-rules=MAP * ~NOTFOUND", *as_root]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("ui.prefersReducedMotion", 1)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


def webkit():
    return webdriver.WebKitGTK(service=webdriver.WebKitGTKService(program("WebKitWebDriver")))


@contextlib.contextmanager
def open_tab():
    with {"chromium": chromium, "firefox": firefox, "webkit": webkit}[BROWSER]() as driver:
        driver.set_script_timeout(300)
        yield Tab(driver)


def needs_chromium():
    if BROWSER != "chromium":
        pytest.skip("only Chromium's driver can imitate a phone, or list a page's requests")


class Tab:
    def __init__(self, driver):
        self.driver = driver

    def run(self, script, *arguments):
        """Run a function's body as a script of the page. Firefox's driver cannot see the page's `const` otherwise."""
        adding = """const [body, values] = arguments, script = document.createElement("script");
            script.textContent = `window.underTest = function () {${body}\\n}`;
            document.documentElement.appendChild(script).remove();
            return window.underTest(...values)"""
        return self.driver.execute_script(adding, script, list(arguments))

    def open(self, path, address="", width=1280, height=800, motion=False):
        """`address` follows a #, unless it begins with a question mark. Drawing `motion` without a GPU is costly."""
        self.driver.get("about:blank")
        self.resize(width, height)
        if BROWSER == "chromium":
            feature = {"name": "prefers-reduced-motion", "value": "" if motion else "reduce"}
            self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
        self.driver.get(Path(path).absolute().as_uri() + (address if address.startswith("?") else f"#{address}"))
        self.settle()

    def resize(self, width, height):
        """A screen that is under 500 pixels one way is a phone's."""
        phone = min(width, height) < 500
        if BROWSER == "chromium":
            screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone}
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
            self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": phone})
            return
        if width < 500:
            needs_chromium()
        if self.run("return [innerWidth, innerHeight]") != [width, height]:
            self.driver.set_window_size(width, height)
            inner_width, inner_height = self.run("return [innerWidth, innerHeight]")
            self.driver.set_window_size(2 * width - inner_width, 2 * height - inner_height)

    def go(self, address):
        """Type another address for the open page, which is cheaper than opening it again."""
        heard = "new Promise((done) => addEventListener('hashchange', () => setTimeout(done), {once: true}))"
        self.run(f"history.replaceState(null, '', '#-'); location.hash = arguments[0]; return {heard}", address)
        self.settle()

    def reload(self):
        self.driver.refresh()
        self.settle()

    def settle(self):
        """Wait until the agent has answered all that it was asked."""
        self.until("!catchingUp || (typeof running === 'function' && running())")

    def until(self, condition):
        check = f"return (async () => {{ while (!({condition})) await wait(0.02); }})()"
        self.run(check)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0]).textContent", selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector)

    def boxes(self, selector):
        """Where the visible ones of these elements are, each as left, top, right, bottom, width and height."""
        each = "[...document.querySelectorAll(arguments[0])].map((e) => e.getBoundingClientRect().toJSON())"
        return [box for box in self.run(f"return {each}", selector) if box["width"]]

    def setting(self, name):
        return self.run("return document.querySelector(`[name=${arguments[0]}]:checked`).value", name)

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def choose(self, name, value):
        self.click(f"[name={name}][value='{value}'] + span")

    def double_click(self, selector, pause=0.15):
        builder = ActionBuilder(self.driver, duration=0)
        builder.pointer_action.move_to(self.find(selector)).click().pause(pause).click()
        builder.perform()
        self.settle()

    def tap(self, selector, times=1):
        box = self.boxes(selector)[0]
        middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for _ in range(times):
            for event, points in (("touchStart", [middle]), ("touchEnd", [])):
                self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": event, "touchPoints": points})
            self.run("return new Promise((done) => requestAnimationFrame(() => setTimeout(done, 50)))")
        self.settle()

    def swipe(self, selector, right, down, kind="touch"):
        builder = ActionBuilder(self.driver, mouse=PointerInput(kind, kind), duration=0)
        pointer = builder.pointer_action.move_to(self.find(selector)).pointer_down()
        pointer.move_by(right // 2, down // 2).move_by(right // 2, down // 2).pointer_up()
        builder.perform()
        self.settle()

    def press(self, keys):
        webdriver.ActionChains(self.driver, 0).send_keys(keys).perform()
        self.settle()

    def paste(self, text):
        """Put the text on the clipboard, and press Ctrl+V."""
        copying = """addEventListener("copy", (event) => {
            event.clipboardData.setData("text", arguments[0]);
            event.preventDefault();
        }, {once: true})"""
        self.run(copying, text)
        for key in "cv":
            webdriver.ActionChains(self.driver, 0).key_down(CONTROL).send_keys(key).key_up(CONTROL).perform()
        self.settle()

    def requests(self):
        """The addresses that were fetched since the last call. Only Chromium tells, and also logs any fault."""
        if BROWSER != "chromium":
            return set()
        assert self.driver.get_log("browser") == []  # where a request that the page's policy had blocked would show
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
        return {url for url in urls if not url.startswith(("blob:", "data:", "about:"))}

    def assert_in_view(self, selector):
        width, height = self.run("return [document.documentElement.clientWidth, document.documentElement.clientHeight]")
        assert self.run("return document.documentElement.scrollWidth") <= width
        assert self.boxes(selector)
        for box in self.boxes(selector):
            assert box["left"] >= 0 and box["top"] >= 0 and box["right"] <= width and box["bottom"] <= height, box

    def assert_message_is_whole(self):
        (card,) = self.boxes("#card")
        for box in self.boxes("#headline, #detail, #pixels, figcaption"):
            assert card["top"] <= box["top"] and box["bottom"] <= card["bottom"], self.text("#detail")
        self.assert_in_view("#card")
        self.assert_apart("#detail, #pixels, figcaption")

    def assert_apart(self, selector):
        """No two of these elements overlap, and no words spill out of one."""
        for one, other in itertools.combinations(self.boxes(selector), 2):
            across = min(one["right"], other["right"]) - max(one["left"], other["left"])
            down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
            assert min(across, down) < 1, (one, other)
        spilling = """return [...document.querySelectorAll(arguments[0])]
            .filter((e) => e.clientWidth && e.scrollWidth > e.clientWidth + 1).map((e) => e.textContent)"""
        assert self.run(spilling, selector) == []
