"""The `peer` benchmark: a conventional bulk loader built on FastWARC and orjson, with two worker processes.

Usage: peer.py NODE_URL FILE...
"""

import http.client
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import orjson
from fastwarc.warc import ArchiveIterator, WarcRecord, WarcRecordType

BULK_BYTES = 5 << 20
HEADER_BY_FIELD = {
    "content_type": "Content-Type",
    "date": "WARC-Date",
    "warc_type": "WARC-Type",
    "target_uri": "WARC-Target-URI",
    "block_digest": "WARC-Block-Digest",
    "refers_to": "WARC-Refers-To",
    "identified_content_language": "WARC-Identified-Content-Language",
    "ip_address": "WARC-IP-Address",
    "payload_digest": "WARC-Payload-Digest",
    "identified_payload_type": "WARC-Identified-Payload-Type",
    "concurrent_to": "WARC-Concurrent-To",
    "warcinfo_id": "WARC-Warcinfo-ID",
}


def build_document(record: WarcRecord) -> dict[str, Any]:
    """Decodes every block as UTF-8, and so skips the charset handling that vesiro-indexer performs."""
    headers = record.headers.to_dict()
    fields: dict[str, Any] = {key: headers[header] for key, header in HEADER_BY_FIELD.items() if header in headers}
    fields["record_id"] = headers["WARC-Record-ID"][10:-1]
    fields["version"] = record.headers.status_line
    fields["content_length"] = record.content_length
    fields["content"] = record.reader.read().decode("utf-8", "replace")
    return fields


def post_bulk(connection: http.client.HTTPConnection, body: bytearray) -> None:
    connection.request("POST", "/peer/_bulk", body, {"Content-Type": "application/x-ndjson"})
    if orjson.loads(connection.getresponse().read())["errors"]:
        raise RuntimeError("the _bulk response reports a rejected document")
    body.clear()


def load_archive(url: str, path: str) -> None:
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    body = bytearray()
    warcinfo = None
    for record in ArchiveIterator(path, parse_http=False):
        fields = build_document(record)
        if record.record_type == WarcRecordType.warcinfo:
            warcinfo = fields
            continue
        fields["warc_info"] = warcinfo
        body += orjson.dumps({"create": {"_id": fields["record_id"]}}, option=orjson.OPT_APPEND_NEWLINE)
        body += orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
        if len(body) >= BULK_BYTES:
            post_bulk(connection, body)
    if body:
        post_bulk(connection, body)


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(partial(load_archive, sys.argv[1]), sys.argv[2:]))
