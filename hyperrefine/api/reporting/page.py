"""A report as one HTML page that loads nothing and runs nothing.

The page is built as a tree of elements, whose serialiser escapes every name and label.
"""

import base64
from xml.etree.ElementTree import Element, SubElement, tostring

from hyperrefine.api.reporting.sections import Figure, Section, Table
from hyperrefine.model.labels import printable

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# The colours are the plots' own, as red, green and blue.
NEGATIVE, POSITIVE, RIGHT = "0,114,178", "213,94,0", "0,158,115"
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 52rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere; print-color-adjust: exact }
h1 { font-size: 1.5rem; line-height: 1.25 }
h2 { font-size: 1.1rem; margin: 2rem 0 0 }
p { margin: .3rem 0 .7rem; color: #444 }
.warning { border-left: 4px solid #e69f00; background: #fdf5e3; padding: .6rem 1rem .1rem; margin: 1rem 0 }
.warning h2 { font-size: 1rem; margin: 0 }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: break-word }
th, td { padding: .25rem .7rem; text-align: left; border-bottom: 1px solid #e4e4e4; max-width: 22rem }
th { border-bottom-color: #888; font-weight: 600; vertical-align: bottom }
.number { text-align: right }
td.number { white-space: nowrap }
.bar { min-width: 11rem }
img { max-width: 100%; width: 40rem }
"""


def as_page(title: str, sections: list[Section], picture: bytes | None) -> str:
    page = Element("html", lang="en")
    head, body = SubElement(page, "head"), SubElement(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": POLICY})
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", title)
    SubElement(head, "style").text = STYLE
    _add(body, "h1", title)
    for section in sections:
        part = SubElement(body, "section", {"class": "warning"} if section.is_warning else {})
        if section.title:
            _add(part, "h2", section.title)
        _add(part, "p", section.text)
        if section.table:
            _add_table(SubElement(part, "div", {"class": "scroll"}), section.table)
    if picture is not None:
        _add(part := SubElement(body, "section"), "h2", "The margin")
        source = "data:image/png;base64," + base64.b64encode(picture).decode()
        SubElement(part, "img", src=source, alt="The margin between the classes")
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"


def _add(parent: Element, tag: str, text: str) -> Element:
    (element := SubElement(parent, tag)).text = printable(text)
    return element


def _add_table(parent: Element, content: Table) -> None:
    table = SubElement(parent, "table")
    line = SubElement(SubElement(table, "thead"), "tr")
    for heading, first in zip(content.headings, content.rows[0], strict=True):
        _add(line, "th", heading).attrib.update({"class": "number"} if isinstance(first, Figure) else {})
    body = SubElement(table, "tbody")
    for row in content.rows:
        line = SubElement(body, "tr")
        for cell in row:
            if isinstance(cell, Figure):
                _add(line, "td", cell.text).attrib.update(_look(cell))
            else:
                _add(line, "td", cell)


def _look(cell: Figure) -> dict[str, str]:
    if cell.bar:
        colour = f"rgba({POSITIVE if cell.bar > 0 else NEGATIVE},.35)"
        return {
            "class": "number bar",
            "style": f"background:linear-gradient(90deg,{colour} {abs(cell.bar):.0%},#0000 0)",
        }
    if cell.shade:
        colour = f"rgba({RIGHT if cell.shade > 0 else POSITIVE},{0.08 + 0.45 * abs(cell.shade):.2f})"
        return {"class": "number", "style": f"background:{colour}"}
    return {"class": "number"}
