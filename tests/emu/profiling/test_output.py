import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

from ipu_emu.profiling.axis import Axis
from tests.conftest import ROOT
from tests.tools import tool

MARKUP = "</td><script>alert(1)</script> <img src=x onerror=alert(1)> &amp; \x1b[2J"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.ids, self.links, self.text = set(), [], set(), ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.ids += [value for name, value in attributes if name == "id"]
        self.links |= {value for name, value in attributes if name in ("href", "src")}

    def handle_data(self, data):
        self.text += data


def test_the_manual_shows_what_the_command_prints(ipu):
    manual = (ROOT / "docs/profiling.md").read_text("utf-8")
    ipu.write({"sum.asm": re.search(r"```asm\n(.*?)```", manual, re.DOTALL)[1]})
    line, output = re.search(r"```console\n\$ ipu (.*?)\n(.*?)```", manual, re.DOTALL).groups()
    assert ipu.process(line).stdout == output
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})


def test_lists_are_cut_to_their_top(nested, ipu):
    short, whole = (ipu(f"profile nested.asm --top {top}").stdout for top in (2, 0))
    assert "... and 5 more" in short
    assert "nested.asm:11 " in whole
    assert "nested.asm:11 " not in short


def test_the_page_stands_alone_and_its_links_lead_somewhere(nested, ipu):
    ipu("profile nested.asm --html page.html")
    page = Page("page.html")
    assert len(set(page.ids)) == len(page.ids)
    assert page.links <= {f"#{name}" for name in page.ids}
    assert "Lines 12 to 13 never ran." in " ".join(page.text.split())
    assert all(line in page.text for line in Path("nested.asm").read_text().splitlines())


def test_the_memory_map_cuts_only_wide_gaps_short():
    near, beside, far = range(90), range(92, 152), range(10**6, 10**6 + 50)
    axis = Axis.over([far, near, beside])
    assert axis.cuts == (range(152, 10**6),)
    assert [*axis.place(beside), *axis.place(far)] == [n / 212 for n in (92, 60, 162, 50)]


def test_users_text_stays_text(nested, ipu):
    name = "&lt;'.asm" if sys.platform == "win32" else "<b>&'.asm"
    ipu.write({name: f"top: INC lr1 1; B top;; # {MARKUP}\n"})
    result = ipu(f'profile "{name}" --max-cycles 3 --html page.html', status=1)
    page = Page("page.html")
    assert not page.tags & {"script", "img", "b"}
    assert MARKUP in page.text
    assert name in page.text
    assert "error[cycle-limit]" in page.text
    assert "\x1b" not in result.output


@pytest.mark.parametrize(("source", "status"), [("LDR_MULT_REG r0 lr0 cr2;;", 1), ("HALT;;", 0)])
def test_a_run_of_next_to_nothing_has_a_page(ipu, source, status):
    ipu.write({"a.asm": source})
    ipu("profile a.asm --cr 2=0x7fffffff --html page.html", status)
    assert "the program stored nothing" in Page("page.html").text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nested.asm --html missing/page.html", "missing/page.html: No such file"),
        ("nested.asm --html nested.asm", "would be overwritten"),
        ("nested.asm --top -1", "--top"),
        ("script.py", "--app"),
    ],
)
def test_a_wrong_call_runs_nothing(nested, ipu, line, message):
    ipu.write({"script.py": ""})
    result = ipu(f"profile {line}", status=2)
    assert message in result.stderr.replace("\\", "/")
    assert not result.stdout


def test_a_program_that_does_not_assemble_leaves_the_old_page(ipu):
    ipu.write({"a.asm": "FROB;;", "page.html": "old"})
    assert "unknown-mnemonic" in ipu("profile a.asm --html page.html", status=1).stderr
    assert Path("page.html").read_text() == "old"


@pytest.mark.tools
def test_the_page_in_a_browser(nested, ipu, folder):
    from playwright.sync_api import sync_playwright

    from tests.integration.vscode.conftest import OFFLINE, SCREENSHOTS

    ipu.write({"nested.asm": f"# {MARKUP}\n" + Path("nested.asm").read_text()})
    ipu("profile nested.asm --html page.html")
    address, backgrounds, requests = (folder / "page.html").as_uri(), set(), set()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=OFFLINE)
        for scheme, width in (("light", 1280), ("dark", 1280), ("light", 420)):
            page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800})
            page.on("request", lambda request: requests.add(request.url))
            page.goto(address)
            page.screenshot(path=SCREENSHOTS / f"profile-{scheme}-{width}.png", full_page=True)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert MARKUP in page.locator(".source").inner_text()
            assert page.locator("script, img").count() == 0
            page.locator(".loops").get_by_text("term").click()
            assert "MULT.RC.VE" in page.locator(".heat :target").inner_text()
            page.locator(".heat :target a").click()
            assert "ACC.ADD;" in page.locator(".source :target").inner_text()
    assert len(backgrounds) == 2
    assert requests == {address}
