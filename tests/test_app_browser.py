"""The page, in Chromium."""

import base64
import http.server
import io
import shutil
import threading

import cv2
import numpy as np
import pytest
from conftest import needs, pixels_of
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from running_app import PATIENCE, running

import saldl_tf

pytestmark = needs("chromium")
expect.set_options(timeout=1000 * PATIENCE)

_DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, text] of files)
    dataTransfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt())], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture(scope="module")
def launch():
    with sync_playwright() as playwright:
        yield lambda *flags: playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", *flags], timeout=1000 * PATIENCE
        )


@pytest.fixture(scope="module")
def browser(launch):
    with launch() as browser:
        yield browser


@pytest.fixture
def app(dots, tmp_path):
    """With a file of two pages, the first of which is `dots`."""
    first, second = Image.fromarray(dots > 0), Image.new("1", (200, 100), 1)
    first.save(tmp_path / "dots.tif", save_all=True, append_images=[second])
    with running(tmp_path / "scratch", tmp_path / "dots.tif") as app:
        yield app


@pytest.fixture
def visit(browser):
    """Opens an app's page. No script there may fail, and no request may go elsewhere."""
    faults, pages = [], []

    def visit(app, browser=browser, **options):
        pages.append(page := browser.new_page(**options or {"viewport": {"width": 1200, "height": 700}}))
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(app.origin + "/") or faults.append(sent.url))
        page.goto(app.address)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults


def settle(page):
    expect(page.locator("#corrections")).to_be_visible()
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()
    settle(page)


def regions(page):
    return page.locator("#regions .what")


def box_of(page):
    return [int(field.input_value()) for field in page.locator("#box input").all()]


def download(page, button):
    page.get_by_role("button", name="Save…").click()
    with page.expect_download() as started:
        page.get_by_role("button", name=button, exact=True).click()
    return started.value


def holds(screen, part):
    """Whether a grey screenshot has those very pixels somewhere."""
    y, x = np.unravel_index(
        cv2.matchTemplate(screen, part, cv2.TM_SQDIFF).argmin(), np.subtract(screen.shape, part.shape) + 1
    )
    return np.array_equal(screen[y : y + part.shape[0], x : x + part.shape[1]], part)


def test_each_pixel_is_whole_screen_pixels_at_an_odd_density(launch, visit, app, dots):
    with launch("--force-device-scale-factor=1.25", "--window-size=1203,801") as browser:
        page = visit(app, browser, no_viewport=True)
        settle(page)
        assert page.evaluate("devicePixelRatio") == 1.25
        press(page, "o", "1")
        for zoom in (1, 2):
            expect(page.locator("#zoom")).to_have_text(f"{zoom}00%")
            screen = pixels_of(io.BytesIO(page.screenshot()), "L")
            for half in (dots[:, :88], saldl_tf.restore(dots)[:, -88:]):  # The divider lies between.
                assert holds(screen, half.repeat(zoom, 0).repeat(zoom, 1))
            press(page, "+")


def test_corrections_by_mouse_outlive_a_reload_and_are_saved(visit, app, dots, saldl, tmp_path):
    settle(page := visit(app))
    press(page, "1")
    stage = page.locator("#stage").bounding_box()
    x, y = stage["x"] + (stage["width"] - 255) // 2, stage["y"] + (stage["height"] - 255) // 2
    page.get_by_role("button", name="Keep area").click()
    drag(page, (x + 20, y + 50), (x + 100, y + 150))
    assert box_of(page) == [20, 50, 80, 100]
    drag(page, (x + 60, y + 120), (x + 70, y + 140))
    drag(page, (x + 110, y + 170), (x + 100, y + 200))
    assert box_of(page) == [30, 70, 70, 130]

    page.reload()
    expect(regions(page)).to_have_text(["dither", "kept area"])
    assert "token" not in page.url
    saved = download(page, "Save")
    result = pixels_of(saved.path())
    assert saved.suggested_filename == "dots-restored.tif"
    assert np.array_equal(result[70:200, 30:100], dots[70:200, 30:100])
    assert np.array_equal(result[:, 100:], saldl_tf.restore(dots)[:, 100:])
    plan = download(page, "Save the plan").path()
    assert saldl("restore", tmp_path / "dots.tif", "--plan", plan, "-o", tmp_path / "out.tif")[0] == 0
    assert np.array_equal(pixels_of(tmp_path / "out.tif"), result)

    page.get_by_role("button", name="Reset").click()
    expect(regions(page)).to_have_text(["dither"])
    page.set_input_files("#chooser", shutil.copy(plan, tmp_path / "plan.json"))
    expect(regions(page)).to_have_text(["dither", "kept area"])


def test_by_keyboard_in_a_narrow_dark_window(visit, app):
    settle(page := visit(app, viewport={"width": 360, "height": 700}, color_scheme="dark"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert pixels_of(io.BytesIO(page.screenshot()), "L")[:40].mean() < 80
    press(page, "k", "Enter")
    assert box_of(page) == [64, 64, 128, 128]
    press(page, "Shift+ArrowRight", "Shift+ArrowDown")
    assert box_of(page) == [72, 72, 128, 128]
    press(page, "Delete")
    expect(regions(page)).to_have_text(["dither"])
    page.get_by_label("Smoothing").first.focus()
    press(page, "End", "PageDown")
    expect(page.get_by_text("If one was missed")).to_be_visible()
    expect(page.locator("#smooth-value")).to_have_text("1.00")
    press(page, "Control+z", "Control+z")
    expect(regions(page)).to_have_text(["dither", "kept area"])
    expect(page.locator("#smooth-value")).to_have_text("0.00")
    press(page, "Control+Shift+z")
    expect(regions(page)).to_have_text(["dither"])


def test_the_sample_and_dropped_files(visit, grey, tmp_path):
    with running(tmp_path / "scratch") as app:
        page = visit(app)
        page.get_by_role("button", name="Try a sample").click()
        expect(regions(page)).to_have_text(["printed screen, 150 lpi", "dither"])
        regions(page).first.click()
        page.get_by_label("Ruling, lpi").fill("133")
        page.keyboard.press("Enter")
        expect(regions(page).first).to_have_text("printed screen, 133 lpi")
        page.get_by_label("Kind").select_option("keep")
        expect(regions(page).first).to_have_text("kept area")

        Image.fromarray(grey).save(data := io.BytesIO(), "PNG")
        names = "<b>notes.png", "<img src=x> & 'co'.png"
        page.evaluate(
            _DROP,
            [
                [name, base64.b64encode(own).decode()]
                for name, own in zip(names, (b"x", data.getvalue()), strict=True)
            ],
        )
        expect(page.locator("#name")).to_have_text(names[1])
        expect(page.locator("#list h2")).to_have_text(["sample.png", *names])
        expect(page.locator("#list .warning")).to_contain_text("is not a picture")
        expect(page.locator("#list .found").last).to_have_text("no halftone")
        assert page.locator("#list b, #list img, #messages b").count() == 0

        page.get_by_role("button", name="Close sample.png").click()
        expect(page.locator("#list h2")).to_have_count(2)
        page.get_by_role("button", name="Undo").click()
        expect(regions(page)).to_have_text(["kept area", "dither"])
        settle(page)
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("saldl has stopped")).to_be_visible()


def test_a_page_on_another_port_gets_nothing(browser, app):
    class Blank(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    script = """async origin => {
      const post = { method: "POST", mode: "no-cors", credentials: "include" };
      await fetch(`${origin}/api/sample`, post).catch(() => {});
      const image = Object.assign(new Image(), { src: `${origin}/api/pictures/0/overview` });
      return image.decode().then(() => true, () => false);
    }"""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other, browser.new_context() as context:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        assert page.goto(app.origin).status == 403
        page.goto(app.address)
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        assert not page.evaluate(script, app.origin)
        other.shutdown()
        assert len(app.files()) == 1
        page.goto(app.origin)
        assert page.evaluate(script, app.origin) and len(app.files()) == 2
