"""Serves the viewer, and finds one's way around it."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from kibitz.analysis import export
from kibitz.engine import run

from .cli import start


@contextmanager
def viewing(path):
    """Gives the address and the process."""
    process = start("view", path, cwd=path.parent)
    try:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        yield line.split()[1], process
    finally:
        process.terminate()
        process.communicate(timeout=30)


def aside(work, *arguments, **options):
    """Playwright keeps a loop running in this thread."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, *arguments, **options)
    pool.shutdown(wait=False)
    return future


def play(path, settings):
    return aside(run, settings, path)


def go(page, address, view, **at):
    page.goto(f"{address}#/{view}?{urlencode(at)}")


def follow(page, name, *, enter=True):
    """By keyboard alone."""
    target = page.get_by_role("link", name=name).first
    target.wait_for()
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("link => link === document.activeElement"):
            return enter and page.keyboard.press("Enter")
    pytest.fail(f"Tab never reaches {name}")


def first_episode(path):
    row = min(export(path, "episodes"), key=lambda row: row["round"])
    return {key: row[key] for key in ("trial", "round", "stream")}


def says(page, text):
    expect(page.locator("main")).to_contain_text(text)


def ask(address, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def question(*parts):
    return "/data?" + urlencode({"q": json.dumps(parts)})


def hits_of(address, name, words):
    while (found := json.loads(ask(address, question("search", name, [words])).text))["pending"]:
        pass
    return found["hits"]


def click(page, name):
    page.get_by_role("link", name=name).first.click()


def column(page, number):
    return page.locator(f"main td:nth-child({number})")
