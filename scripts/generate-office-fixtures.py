#!/usr/bin/python3
"""Regenerates tests/integration/autoindex/fixtures with LibreOffice.

On Debian, install libreoffice-calc-nogui, libreoffice-writer-nogui, libreoffice-impress-nogui, python3-uno and
fonts-dejavu-core. The content is defined here as flat OpenDocument XML, which LibreOffice saves in each format.
"""

import argparse
import importlib
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

uno: Any = importlib.import_module("uno")

OUTPUT_DIRECTORY = Path(__file__).resolve().parent.parent / "tests/integration/autoindex/fixtures"
STARTUP_TIMEOUT_SECONDS = 120
PASSWORD = "example"
FILTER_NAMES = {
    ".xlsx": "Calc MS Excel 2007 XML",
    ".xls": "MS Excel 97",
    ".ods": "calc8",
    ".docx": "MS Word 2007 XML",
    ".pptx": "Impress MS PowerPoint 2007 XML",
    ".pdf": "writer_pdf_Export",
}
NAMESPACES = {
    "office": "office:1.0",
    "table": "table:1.0",
    "text": "text:1.0",
    "style": "style:1.0",
    "number": "datastyle:1.0",
    "draw": "drawing:1.0",
    "presentation": "presentation:1.0",
    "svg": "svg-compatible:1.0",
    "fo": "xsl-fo-compatible:1.0",
    "of": "of:1.2",
}
# The displayed dates are day-first and ambiguous, so only a reader of the stored values gets them right.
STYLES = """
<number:date-style style:name="day"><number:day/><number:text>/</number:text><number:month/>
<number:text>/</number:text><number:year/></number:date-style>
<number:date-style style:name="moment"><number:day/><number:text>/</number:text><number:month/>
<number:text> </number:text><number:hours/><number:text>:</number:text><number:minutes/></number:date-style>
<number:time-style style:name="time"><number:hours/><number:text>:</number:text><number:minutes/></number:time-style>
<number:boolean-style style:name="flag"><number:boolean/></number:boolean-style>
<style:style style:name="day" style:family="table-cell" style:data-style-name="day"/>
<style:style style:name="moment" style:family="table-cell" style:data-style-name="moment"/>
<style:style style:name="time" style:family="table-cell" style:data-style-name="time"/>
<style:style style:name="flag" style:family="table-cell" style:data-style-name="flag"/>
<style:style style:name="bold" style:family="text"><style:text-properties fo:font-weight="bold"/></style:style>
<style:style style:name="page" style:family="paragraph"><style:paragraph-properties fo:break-before="page"/>
</style:style>
"""
PIXEL_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="


def build_document(kind: str, body: str) -> str:
    declarations = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}"' for prefix, name in NAMESPACES.items()
    )
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><office:document {declarations} office:version="1.2" '
        f'office:mimetype="application/vnd.oasis.opendocument.{kind}">'
        f"<office:automatic-styles>{STYLES}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document>"
    )


def build_paragraphs(text: str) -> str:
    return "".join(f"<text:p>{escape(line)}</text:p>" for line in text.split("\n"))


def build_cell(value: str | float | None) -> str:
    """A string that starts with `day:`, `moment:`, `time:` or `=` is a date, a time or a formula."""
    match value:
        case None:
            attributes = ""
        case bool():
            attributes = 'table:style-name="flag" office:value-type="boolean" '
            attributes += f'office:boolean-value="{str(value).lower()}"'
        case str() if value.startswith(("day:", "moment:", "time:")):
            style, text = value.split(":", 1)
            value_type = "time" if style == "time" else "date"
            attributes = f'table:style-name="{style}" office:value-type="{value_type}" '
            attributes += f'office:{value_type}-value="{text}"'
        case str() if value.startswith("="):
            attributes = f'table:formula="of:{value}"'
        case str():
            return f'<table:table-cell office:value-type="string">{build_paragraphs(value)}</table:table-cell>'
        case _:
            attributes = f'office:value-type="float" office:value="{value}"'
    return f"<table:table-cell {attributes}/>"


def build_table(name: str, rows: list[list[str | float | None]]) -> str:
    body = "".join(f"<table:table-row>{''.join(map(build_cell, row or [None]))}</table:table-row>" for row in rows)
    return f'<table:table table:name="{name}"><table:table-column/>{body}</table:table>'


def build_workbook() -> str:
    orders: list[list[str | float | None]] = [
        ["Orders, first quarter"],
        [],
        [None, "id", "city", "price", "double", "ordered", "shipped", "opens", "paid", "zip"],
        [
            None,
            1,
            "Malmö",
            1.25,
            "=[.D4]*2",
            "day:2025-02-01",
            "moment:2025-02-03T10:30:00",
            "time:PT9H30M",
            True,
            "01234",
        ],
        [],
        [
            None,
            2,
            'Paris, "Île"',
            7,
            "=[.D6]*2",
            "day:2025-03-02",
            "moment:2025-03-04T00:00:00",
            "time:PT10H",
            False,
            "75001",
        ],
        [None, 3, "Two\nlines", 1234.567, "=[.D7]*2", "day:1999-04-03", None, "time:PT8H", True, "50667"],
    ]
    staff: list[list[str | float | None]] = [["name", "age"], ["Ann", 34], ["Bo", 51]]
    tables = [build_table("Orders", orders), build_table("Unused", [[]]), build_table("Staff", staff)]
    return build_document("spreadsheet", "".join(tables))


def build_report() -> str:
    body = (
        "<text:h>Harbour report</text:h>"
        '<text:p>The office con<text:span text:style-name="bold">firm</text:span>ed 12 ferries &amp; a crane in Malmö.'
        '<text:note text:note-class="footnote"><text:note-body><text:p>Counted twice.</text:p></text:note-body>'
        "</text:note></text:p>"
        + build_table("Berths", [["North quay"], ["South quay"]])
        + '<text:p text:style-name="page">Привет from the second page.</text:p>'
    )
    return build_document("text", body)


def build_scan() -> str:
    image = f"<draw:image><office:binary-data>{PIXEL_PNG}</office:binary-data></draw:image>"
    frame = f'<draw:frame text:anchor-type="as-char" svg:width="9cm" svg:height="9cm">{image}</draw:frame>'
    return build_document("text", f"<text:p>{frame}</text:p>")


def build_slides() -> str:
    def build_frame(text: str, attributes: str = "") -> str:
        box = f"<draw:text-box>{build_paragraphs(text)}</draw:text-box>"
        return f'<draw:frame {attributes} svg:width="20cm" svg:height="5cm">{box}</draw:frame>'

    notes = build_frame("Mention the tide.", 'presentation:class="notes"')
    slides = [build_frame("Harbour plan\nDredge the basin") + f"<presentation:notes>{notes}</presentation:notes>"]
    slides += [build_frame(f"Step {number}") for number in range(2, 11)]
    return build_document("presentation", "".join(f"<draw:page>{slide}</draw:page>" for slide in slides))


def build_key_document() -> str:
    lines = ["Server notes", "-----BEGIN RSA PRIVATE KEY-----", "Fake0" * 10, "-----END RSA PRIVATE KEY-----"]
    return build_document("text", build_paragraphs("\n".join(lines)))


def build_properties(**values: Any) -> tuple[Any, ...]:
    properties = []
    for name, value in values.items():
        properties.append(uno.createUnoStruct("com.sun.star.beans.PropertyValue"))
        properties[-1].Name, properties[-1].Value = name, value
    return tuple(properties)


@contextmanager
def start_desktop(work_directory: Path) -> Iterator[Any]:
    connection = f"pipe,name={work_directory.name};urp;"
    profile = f"-env:UserInstallation={(work_directory / 'profile').as_uri()}"
    with subprocess.Popen(["soffice", "--headless", profile, f"--accept={connection}"]) as process:
        context = uno.getComponentContext()
        resolver = context.ServiceManager.createInstanceWithContext("com.sun.star.bridge.UnoUrlResolver", context)
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while True:
            try:
                context = resolver.resolve(f"uno:{connection}StarOffice.ComponentContext")
                break
            except uno.getClass("com.sun.star.connection.NoConnectException"):
                if time.monotonic() > deadline:
                    process.terminate()
                    raise
                time.sleep(0.5)
        desktop = context.ServiceManager.createInstanceWithContext("com.sun.star.frame.Desktop", context)
        try:
            yield desktop
        finally:
            desktop.terminate()


def save_document(document: Any, path: Path) -> None:
    """A file named `encrypted` needs a password to open. One named `restricted` needs it only for editing."""
    options: dict[str, Any] = {"FilterName": FILTER_NAMES[path.suffix]}
    pdf_options = {
        "encrypted.pdf": build_properties(EncryptFile=True, DocumentOpenPassword=PASSWORD),
        "restricted.pdf": build_properties(RestrictPermissions=True, PermissionPassword=PASSWORD, Changes=0),
    }
    if path.name in pdf_options:
        options["FilterData"] = uno.Any("[]com.sun.star.beans.PropertyValue", pdf_options[path.name])
    elif path.name in ("encrypted.xlsx", "encrypted.docx"):
        named_value = "com.sun.star.beans.NamedValue"
        pairs = [("OOXPassword", PASSWORD), ("CryptoType", "Standard")]
        values = tuple(uno.createUnoStruct(named_value, *pair) for pair in pairs)
        options["EncryptionData"] = uno.Any(f"[]{named_value}", values)
    elif path.stem == "encrypted":
        options["Password"] = PASSWORD
    document.storeToURL(path.as_uri(), build_properties(**options))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    sources = [
        ("fods", build_workbook(), "shop.xlsx shop.xls shop.ods encrypted.xlsx encrypted.xls encrypted.ods"),
        ("fodt", build_report(), "report.docx report.pdf restricted.pdf encrypted.docx encrypted.pdf"),
        ("fodt", build_scan(), "scan.pdf scan.docx"),
        ("fodt", build_key_document(), "server.docx server.pdf"),
        ("fodp", build_slides(), "plan.pptx"),
    ]
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as work_directory, start_desktop(Path(work_directory)) as desktop:
        for extension, content, file_names in sources:
            source_path = Path(work_directory, f"source.{extension}")
            source_path.write_text(content, encoding="utf-8")
            document = desktop.loadComponentFromURL(source_path.as_uri(), "_blank", 0, build_properties(Hidden=True))
            for file_name in file_names.split():
                save_document(document, OUTPUT_DIRECTORY / file_name)
            document.close(True)


if __name__ == "__main__":
    main()
