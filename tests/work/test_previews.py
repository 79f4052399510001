import io

import numpy
import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from PIL import Image

from ferry.errors import UsageError
from ferry.sandbox.sandboxes import Sandboxes
from ferry.service import previews
from ferry.settings.load import load_settings
from tests.image import starter_image, unpacked
from tests.servers.samples import write_pdf
from tests.sites import Site
from tests.work.colleagues import Colleague, saved, workbook_of


def test_a_pdf_comes_some_pages_at_a_time_in_the_version_that_was_meant(live, ann, tmp_path):
    for count in (9, 1):
        write_pdf(tmp_path / "terms.pdf", [["A page."]] * count)
        ann.put("terms.pdf", (tmp_path / "terms.pdf").read_bytes())
    first = ann.client.get("/api/versions/terms.pdf").json()[1]["version"]
    assert ann.pages("terms.pdf")[0]["total"] == 1
    assert [len(ann.pages("terms.pdf", version=first, start=start)[1]) for start in (1, 9, 10)] == [8, 1, 0]
    assert Colleague(live).client.get("/api/previews/terms.pdf").status_code == 404


def test_a_long_sheet_is_cut_and_says_so(ann):
    ann.put("long.xlsx", workbook_of(*([number, "行"] for number in range(1000))))
    preview, [picture] = ann.pages("long.xlsx")
    assert (preview["pages"][0]["cut"], picture.height) == (True, 3600)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.pdf", b"%PDF-1.7 and no more"), ("a.docx", b"text"), ("a.pptx", b""), ("a.xlsx", b"PK\3\4")],
)
def test_a_damaged_file_is_named_as_that(ann, name, content):
    ann.put(name, content)
    assert ann.client.get(f"/api/previews/{name}").json()["error"] == {"type": "usage", "message": previews.DAMAGED}


@pytest.mark.parametrize(("limit", "message"), [("LARGEST", previews.TOO_LARGE), ("SECONDS", previews.TOO_SLOW)])
def test_the_limits(ann, monkeypatch, limit, message):
    ann.put("small.xlsx", workbook_of([1]))
    monkeypatch.setattr(previews, limit, 0)
    assert ann.client.get("/api/previews/small.xlsx").json()["error"] == {"type": "limit", "message": message}


async def test_a_bundle_without_the_converter_says_so(tmp_path):
    with unpacked(
        [part for part in starter_image().parts if part.name in ("system", "bubblewrap", "settings")]
    ) as root:
        site = Site(tmp_path, root)
        site.bundle("[servers]")
        settings = load_settings(site.layout)
        service = previews.Previews(site.layout, settings, Sandboxes(site.layout, settings))
        with pytest.raises(UsageError, match=previews.NO_CONVERTER):
            await service.of("ann", io.BytesIO(workbook_of([1])), "a.xlsx", 1)


@pytest.mark.parametrize("viewer", ["person", "model"])
def test_a_negative_bar_is_drawn_below_zero(ann, viewer):
    book = openpyxl.Workbook()
    book.active.append([100, -100])
    chart = BarChart()
    chart.add_data(Reference(book.active, 1, 1, 2, 1), from_rows=True)
    chart.series[0].graphicalProperties.solidFill, chart.legend = "FF0000", None
    book.active.add_chart(chart, "A3")
    ann.put("bars.xlsx", saved(book))
    if viewer == "person":
        [picture] = ann.pages("bars.xlsx")[1]
    else:
        picture = Image.open(ann.folder / ann.call("mcp_documents__view", file="bars.xlsx")["files"][0])
    blur = 30 if picture.format == "JPEG" else 0
    red = (abs(numpy.array(picture.convert("RGB"), int) - (255, 0, 0)) <= blur).all(axis=2)
    rows, columns = red.nonzero()
    assert rows[columns == columns.max()].mean() > rows[columns == columns.min()].mean() + 50
