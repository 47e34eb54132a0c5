"""A real JupyterLab in Chromium, for the browser tests and for timing the widgets."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
from playwright.sync_api import expect, sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
PATIENCE = 120_000  # milliseconds; the first drawing may compile kernels
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@contextmanager
def server(folder):
    for name, values in SETTINGS.items():
        path = folder / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    homes = {
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "spaces",
    }
    token = secrets.token_hex()
    environment = os.environ | {k: str(folder / v) for k, v in homes.items()} | {"JUPYTER_TOKEN": token}
    options = "--no-browser --allow-root --ip=127.0.0.1 --port=0 --expose-app-in-browser".split()  # noqa: SIM905
    options += ["--LabApp.extension_manager=readonly", "--log-level=WARN"]
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=environment
    ) as process:
        try:
            while not list(folder.glob("runtime/jpserver-*-open.html")):
                assert process.poll() is None, "JupyterLab did not start"
                time.sleep(0.2)
            yield json.loads(next(folder.glob("runtime/jpserver-*.json")).read_text())["url"], token
        finally:
            process.terminate()


@contextmanager
def notebook(folder, cells, width=1280, height=720):
    """The page, once the cells have been set running. `page.elsewhere` lists its requests to other hosts."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    made = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel)
    nbformat.write(made, folder / "views.ipynb")
    expect.set_options(timeout=PATIENCE)
    with server(folder) as (url, token), sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE)
        page.elsewhere, page.errors = [], []
        page.route(
            lambda address: not address.startswith((url, "blob:")),
            lambda route: (page.elsewhere.append(route.request.url), route.abort()),
        )
        page.on("pageerror", lambda error: page.errors.append(error.stack))
        page.goto(f"{url}doc/tree/views.ipynb?token={token}")
        wait_for_kernel(page)
        if page.locator("#jp-left-stack").is_visible():
            command(page, "application:toggle-left-area")
        command(page, "notebook:run-all-cells")
        yield page
        browser.close()


def wait_for_kernel(page):
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
    )


def command(page, name, **arguments):
    page.evaluate("([name, options]) => void jupyterapp.commands.execute(name, options)", [name, arguments])


def view(page, number):
    found = page.locator(".jp-OutputArea-output:has(.dedal-board)").nth(number)
    expect(found.locator(".dedal-panel").first).to_be_visible()
    return found


def control(view, kind, label):
    return view.locator(f".widget-{kind}").filter(has=view.page.get_by_text(label, exact=True)).first
