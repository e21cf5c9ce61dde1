"""The HTML report, as markup. test_slow_browser.py looks at it."""

import re
from xml.etree import ElementTree

import pages
import pytest

TAGS = "body section nav article h1 h2 h3 p pre code mark span a ol li details summary div table tr th td figure "
TAGS += "figcaption svg rect path text title"


def body_of(page):
    """The body is written so that it is also well-formed XML."""
    return ElementTree.fromstring(re.search("<body>.*</body>", pages.made(page).read_text(), re.DOTALL)[0])


def texts(elements):
    return ["".join(each.itertext()) for each in elements]


@pytest.mark.parametrize("page", pages.PAGES)
def test_it_holds_only_plain_elements_and_links_to_itself(page):
    body = body_of(page)
    assert {each.tag for each in body.iter()} <= set(TAGS.split())
    assert [name for each in body.iter() for name in each.keys() if name.startswith(("on", "src", "style"))] == []
    assert {each.get("href") for each in body.iter("a")} <= {f"#{each.get('id')}" for each in body.iter("article")}


def test_users_text_stays_text():
    body = body_of(pages.hostile)
    plain = pages.HOSTILE.replace("\x1b", "\\x1b")
    assert texts(body.iter("h3")) == [f"error[{plain}] {plain}"] * 5
    assert set(texts(body.iter("mark"))) == {plain}
    assert len(body.findall("section/details/article")) == 1


def test_a_race_has_both_lines_and_its_kernels_coverage():
    body = body_of(pages.race)
    assert [each.split("[")[0] for each in texts(body.iter("mark"))] == ["data", "cells"]
    assert texts(body.findall("section[@id='coverage']//td"))[1] == "followed"


def test_the_odd_rank_has_a_row_of_its_own_and_each_kernel_a_plot():
    body = body_of(pages.job)
    assert texts(body.findall("section[@id='ranks']//td")) == [
        "0-1, 3",
        "none",
        "2",
        "error[block-threads], error[grid-dimension], error[shared-opt-in]",
    ]
    rows = body.findall("section[@id='stats']//tr")[1:]
    assert len(rows) > 1 and all(len(row.findall("td/svg/rect[@class='own']")) == 1 for row in rows)


def test_the_plot_has_the_occupancy_of_each_block_size():
    plot = body_of(pages.occupancy).find(".//figure/svg")
    assert texts(plot.findall("rect[@class='own']")) == ["160 threads: 31%"]
    assert [each.get("height") for each in plot.findall("rect")][22:25] == ["35", "37", "0"]
