"""Opens the page of `fp4check study --html` in a real browser, wide and narrow."""

import json
import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from safetensors.numpy import save_file

WIDTHS = (1280, 360)
PLOTTED = ("k", "histogram", "overflow", "split")

# Names as they are stored, and as the page has to show them.
KERNEL_FOLDER = os.fsdecode(b'<script>alert("k")\'&lt;\xff<img src=x onerror=alert(1)>.so')
KERNEL_SHOWN = '<script>alert("k")\'&lt;?<img src=x onerror=alert(1)>'
TENSORS = {
    "</title></svg><script>alert('t')</script>.weight": "</title></svg><script>alert('t')</script>.weight",
    '"><img src="y">\u202e{0}.weight': '"><img src="y">?{0}.weight',
    "unbroken" * 30: "unbroken" * 30,
}

# What is wrong with the plots, in words.
PLOT_FAULTS = """() => [...document.querySelectorAll('figure > svg')].flatMap(svg => {
  const faults = [], frame = svg.getBoundingClientRect();
  const labels = [...svg.querySelectorAll('text')].map(text => [text.textContent, text.getBoundingClientRect()]);
  const marks = svg.querySelector('.marks').getBoundingClientRect();
  const inside = box => box.left >= frame.left - 1 && box.right <= frame.right + 1 &&
                        box.top >= frame.top - 1 && box.bottom <= frame.bottom + 1;
  if (frame.width < 250 || frame.height < 90) faults.push('is too small');
  if (frame.left < 0 || frame.right > document.documentElement.clientWidth) faults.push('is off the page');
  if (marks.width === 0) faults.push('shows nothing');
  else if (!inside(marks)) faults.push('has marks cut off');
  if (labels.length < 4) faults.push('lacks labels');
  if (!/\\d/.test(svg.querySelector('title').textContent)) faults.push('has no figures in its text alternative');
  labels.forEach(([text, a], i) => {
    if (!inside(a)) faults.push(`cuts off ${text}`);
    if (Math.min(a.height, text.length > 2 ? a.width : a.height) < 9) faults.push(`has ${text} too small to read`);
    for (const [other, b] of labels.slice(0, i)) {
      const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
      if (across > 0.5 && down > 0.5) faults.push(`has ${text} over ${other}`);
    }
  });
  return faults.map(fault => `${svg.closest('section').id}, ${svg.previousElementSibling.textContent}: ${fault}`);
})"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # Debian's, or failing that the one that `playwright install` fetched.
        yield playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))


class Visit:
    """A study's page in the browser, the same study's JSON report, and all that the page did on its own."""

    def __init__(self, browser, fp4check, *words):
        done = fp4check("study", *words, "--html", "page.html", "--json", "study.json")
        file = fp4check.folder / "page.html"
        assert file.exists(), done.stderr
        file.read_bytes().decode()  # A browser would hide invalid UTF-8.
        self.report = json.loads((fp4check.folder / "study.json").read_text())
        self.url = file.as_uri()
        self.events = []
        self.page = browser.new_page()
        self.page.on("request", lambda request: self.events.append(request.url))
        self.page.on("console", lambda message: self.events.append(message.text))  # Such as what the policy blocked.
        self.page.goto(self.url)
        self.page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()


def expect_a_sound_page(visit):
    page = visit.page
    conclusion = [sentence.replace("\ufffd", "?") for sentence in visit.report["conclusion"]]
    assert visit.texts("section:first-of-type :is(p, li)") == conclusion
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(PLOT_FAULTS) == [], f"at {width} px"
    kernels = sorted(visit.texts("#summary tbody .name"))
    assert len(kernels) == len(visit.report["kernels"])
    for section in PLOTTED:
        assert sorted(visit.texts(f"#{section} figcaption .name")) == kernels, section
    assert page.locator("script, img, link, iframe, [src], [href], [onerror]").count() == 0
    assert visit.events == [visit.url]


def background(page, **media):
    page.emulate_media(**media)
    return page.evaluate("getComputedStyle(document.body).backgroundColor")


def test_the_page_of_a_study_without_weights(browser, fp4check):
    visit = Visit(browser, fp4check, "cpu")
    expect_a_sound_page(visit)
    assert visit.texts("#formats tbody th") == ["nvfp4", "mxfp4", "mxfp8"]
    assert visit.texts("#split h2") == ["Error split by distribution"]

    page = visit.page
    light = background(page, color_scheme="light")
    assert background(page, color_scheme="dark") != light
    assert background(page, color_scheme="dark", media="print") == light

    # The policy is the second guard, should markup ever get in.
    page.evaluate("""() => {
      const script = document.createElement('script');
      script.textContent = 'document.title = "ran"';
      document.body.append(script);
    }""")
    assert page.title() != "ran"


def test_hostile_names_stay_text_beside_a_wrong_kernel_and_many_layers(browser, fp4check):
    kernel = fp4check.planted("k_split_slices_overlap")  # It is chosen by its file's name, so that has to stay.
    (fp4check.folder / KERNEL_FOLDER).symlink_to(kernel.parent)
    names = [*TENSORS, *(f"model.language_model.layers.{i}.self_attn.q_proj.weight" for i in range(50))]
    random = np.random.default_rng(1)
    save_file(
        {name: random.standard_normal((128, 64), np.float32) for name in names}, fp4check.folder / "w.safetensors"
    )

    visit = Visit(browser, fp4check, f"{KERNEL_FOLDER}/{kernel.name}", "--weights", "w.safetensors")
    expect_a_sound_page(visit)
    assert KERNEL_SHOWN in visit.texts("#summary tbody .name")[0]
    assert sorted(visit.texts("#split details tbody .name")) == sorted(TENSORS.get(name, name) for name in names)
    for section in ("k", "split"):
        flagged = visit.texts(f"#{section} figure:has(.bad:text-is('Outside the bound')) figcaption .name")
        assert flagged == visit.texts("#summary tbody .name")[:1], section
