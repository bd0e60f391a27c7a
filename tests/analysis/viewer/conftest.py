import pytest
from playwright.sync_api import expect, sync_playwright

from support.programs import need
from support.viewing import viewing


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def address(folder):
    with viewing(folder) as (found, _):
        yield found


@pytest.fixture(scope="module")
def browser():
    program = need("chromium", "install Chromium, for example with apt")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    page, fetched, errors = browser.new_page(), [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    yield page
    assert not page.locator("#bold").count()
    page.close()
    assert not [error for error in errors if not str(error).startswith("Failed to load resource")]
    assert all(url.startswith(("http://127.0.0.1:", "file:", "data:")) for url in fetched)
