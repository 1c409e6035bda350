import pytest
from browser_kit import ask
from report_kit import TRACEBACK, chain, fan, pipeline_file, play

from paceline.report.page import write_page
from paceline.report.recorded import report_of_run

MARKUP = "</pre></title><blink class=\"x\">&amp; 'é' {{ 7 * 7 }}</blink><!--"
SEVEN = chain(*(f"step-{number}" for number in range(7)))
QUESTIONS = """
  const track = box("#step-0 .track"), share = x => (x - track.left) / track.width;
  const line = getComputedStyle(page.querySelector("#step-0 .track"), "::after");
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    height: page.documentElement.scrollHeight,
    sections: all("section").map(each => each.id),
    counts: [".steps .row[id]", ".node", ".cards figure", "details"].map(query => all(query).length),
    foreign: all("blink, script, img, link, iframe, [src], [href]:not([href^='#'])").length,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
    dangling: all("[href]").filter(each => !page.getElementById(each.getAttribute("href").slice(1))).length,
    bar: [box("#step-0 .bar:not(.planned)").left, box("#step-0 .bar:not(.planned)").right].map(share),
    deadline: parseFloat(line.left) / track.width,
    texts: ["pre:not(.error)", "pre.error", "td code", ".stop .reason"]
      .map(query => all(query)[0]?.textContent),
  };
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    levels = [f"{MARKUP}{number}" for number in range(5)]
    runs = {
        "seven": (SEVEN, {}, {"deadline": 120}),
        "large": (fan(300), {}, {"deadline": 600, "slots": 8, "policy": "fixed:3"}),
        "markup": (chain("a" * 150), {"levels": levels}, {"says": MARKUP, "fails": {"a" * 150: MARKUP}}),
    }
    reports = {}
    for name, (parents, keys, settings) in runs.items():
        result = play(pipeline_file(folder / name, parents, **keys), **settings)
        reports[name] = report_of_run(folder / name / ".paceline", result.run)
        write_page(reports[name], folder / f"{name}.html")
    views = [(name, width) for name in runs for width in (1200, 375)]
    answers = ask(folder, [(f"{name}.html", width) for name, width in views], QUESTIONS)
    return {view: answer | {"report": reports[view[0]]} for view, answer in zip(views, answers, strict=True)}


def test_every_page_is_whole_self_contained_and_fits_its_width(seen):
    for view, page in seen.items():
        assert page["sections"] == ["timeline", "decisions", "graph", "quality", "trends", "logs"], view
        assert page["counts"] == [len(page["report"].steps)] * 4, view
        assert [page[key] for key in ("overflow", "foreign", "fetched", "dangling")] == [0] * 4, view


def test_bars_and_the_deadline_share_one_scale(seen):
    for width in (1200, 375):
        page = seen["seven", width]
        attempt = page["report"].steps[0].attempts[0]
        seconds = [120 * edge / page["deadline"] for edge in page["bar"]]
        assert seconds == pytest.approx([attempt.start, attempt.end], abs=0.5)


def test_three_hundred_applications_make_a_page_of_a_few_screens(seen):
    assert seen["large", 1200]["height"] < 2 * seen["seven", 1200]["height"]


def test_text_stays_text(seen):
    texts = seen["markup", 1200]["texts"]
    cause = f"ValueError: {MARKUP}"
    assert texts == [MARKUP, f"{cause}\n{TRACEBACK.format(MARKUP)}", f"{MARKUP}4", cause]
