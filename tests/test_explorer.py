import http.client
import socket
from urllib.parse import urlsplit

import numpy as np
import pytest
from browser import CHROMIUM, browser_page, click, open_explorer, redrawing, screen, served, slide
from helpers import angle, make_genome, make_pattern_scan
from PIL import Image
from playwright.sync_api import expect

import lattice_genome as lg
from lattice_genome.explorer.app import Explorer
from lattice_genome.explorer.specimen import Specimen
from lattice_genome.io import ang, up

needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
NAME = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explored")
    scan = make_pattern_scan(material=lg.Material(diameter=20, cell_angle=1.5, cell_diameter=6))
    up.write(scan, folder / "a.up2")
    ang.write(scan, folder / "a.ang")
    (folder / "a.ang").write_text((folder / "a.ang").read_text().replace("Nickel", NAME))
    lg.analyze(folder / "a.up2", folder / "out", kind="pca", size=32)
    return lg.load_result(folder / "out")


@pytest.fixture(scope="module")
def address(result):
    with served(result.folder) as address:
        yield address


@pytest.fixture
def page(address):
    with browser_page() as page:
        open_explorer(page, address)
        yield page
        assert all(url.startswith((address, "data:", "blob:" + address[:-1])) for url in page.asked)


def row(page, title):
    return page.locator(".facts tr").filter(has=page.get_by_text(title, exact=True)).locator("td")


@needs_chromium
def test_clicked_points_show_the_librarys_values(page, result):
    genome, a, b = result.genome, (4, 6), (22, 31)
    click(page, 3, 2)
    expect(row(page, "row, column")).to_have_text(["4, 6"])
    click(page, 15.5, 11, shift=True)
    expect(row(page, "row, column")).to_have_text(["4, 6", "22, 31"])
    labels, lvs = result.domains.labels, lg.domain_spread(genome, result.domains)
    expect(row(page, "domain")).to_have_text([str(labels[p]) for p in (a, b)])
    expect(row(page, "KLVS (°)")).to_have_text(
        [f"{lg.kernel_spread(genome)[p]:.3g}" for p in (a, b)]
    )
    expect(row(page, "its LVS (°)")).to_have_text([f"{lvs[labels[p] - 1]:.3g}" for p in (a, b)])
    expect(row(page, "phase")).to_have_text([NAME] * 2)
    turn = lg.misorientation(
        result.scan.quaternions[a], result.scan.quaternions[b], result.scan.phases[0]
    )
    expect(page.locator(".between b")).to_have_text(
        [f"{angle(genome.genes[a], genome.genes[b]):.3g}°", f"{turn:.3g}°"]
    )
    expect(page.locator(".inspector img")).to_have_count(8)
    with redrawing(page, "right"):
        page.get_by_text("Like this point").click()


@needs_chromium
def test_slider_and_saving(page, result):
    with redrawing(page, "right"):
        slide(page, "coarseness", 6 / 19)
    finer = lg.segment(result.genome, coarseness=0.3)
    assert finer.count > result.domains.count
    expect(page.locator(".status")).to_contain_text(f"{finer.count} domains")
    page.get_by_text("Save as a new result").click()
    expect(page.locator(".status")).to_contain_text("Saved")
    saved = lg.load_result(result.folder.with_name("out-coarseness-0.3"))
    np.testing.assert_array_equal(saved.domains.labels, finer.labels)
    assert Specimen(saved.folder).patterns is not None
    page.get_by_text("Paper's p").click()
    expect(page.locator(".status")).to_contain_text(
        f"{lg.segment(result.genome, percentile=80).count} domains"
    )
    with page.expect_download() as download:
        page.get_by_text("Save the view as a figure").click()
    assert Image.open(download.value.path()).width > 2000


@needs_chromium
def test_lasso_and_zoom(page, result):
    reach = 0.9 * np.nanmax(lg.survey(result.genome).scores[..., :2], (0, 1))
    with redrawing(page, "left"):
        page.mouse.move(*screen(page, "scatter", 0, 0))
        page.mouse.down()
        for corner in ([1, 0], [1, 1], [0, 1]):
            page.mouse.move(*screen(page, "scatter", *reach * corner), steps=4)
        page.mouse.up()
    with redrawing(page, "right"):
        page.mouse.move(*screen(page, "left", 5, 5))
        page.mouse.wheel(0, -500)


@pytest.mark.parametrize(
    ("path", "headers", "served"),
    [
        ("/", {}, True),
        ("/", {"Host": "elsewhere.example"}, False),
        ("/ws", {"Origin": "http://elsewhere.example", "Upgrade": "websocket"}, False),
        ("/summary.json", {}, False),
        ("/static/../../../a.ang", {}, False),
    ],
)
def test_only_its_own_page_is_served(address, path, headers, served):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request("GET", path, headers=headers)
    assert (connection.getresponse().status == 200) == served


def test_it_listens_on_one_loopback_address(address):
    with pytest.raises(OSError):
        socket.create_connection(("127.0.0.2", urlsplit(address).port), 2)


def test_every_layer_and_a_scan_that_has_moved(result):
    scan = result.folder.with_name("a.up2")
    scan.rename(moved := scan.with_name("moved.up2"))
    try:
        explorer = Explorer(Specimen(result.folder))
    finally:
        moved.rename(scan)
    assert list(explorer.specimen.images((3, 3))) == ["decoded"]
    explorer.points["A"], images = (3, 3), set()
    for name in explorer.specimen.layer_names():
        explorer.maps[0].choice.value = name
        images.add(explorer.maps[0].source.data["image"][0].tobytes())
    assert len(images) == 12


def test_a_volume_without_a_server(tmp_path):
    genome = make_genome("hexagonal stack", invalid=0)
    lg.analyze(genome, tmp_path / "out")
    assert lg.view(tmp_path / "out").get_root().select_one({"name": "left"})
    profile = lg.line_profile(genome, (0, 1, 0), (2, 6, 5))
    assert profile.angle_deg.iloc[-1] == pytest.approx(
        angle(genome.genes[0, 1, 0], genome.genes[2, 6, 5]), abs=1e-3
    )
    assert profile.angle_deg.iloc[-1] == lg.angles_from(genome, (0, 1, 0))[2, 6, 5]


def test_without_panel_it_says_what_to_install(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert "[view]" in cli("view", tmp_path, fails=True)
