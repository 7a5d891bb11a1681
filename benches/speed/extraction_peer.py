"""Print the CPU seconds that Resiliparse takes to extract the main text of the HTML pages in the given WARC files.

Reading, inflating and decoding the files are not counted.
"""

import sys
import time

from fastwarc.warc import ArchiveIterator, WarcRecordType
from resiliparse.extract.html2text import extract_plain_text


def measure_extraction_seconds(path: str) -> float:
    cpu_seconds = 0.0
    with open(path, "rb") as file:
        for record in ArchiveIterator(file, record_types=WarcRecordType.response):
            if record.http_content_type == "text/html" and record.http_headers.status_code == 200:
                html = record.reader.read().decode(errors="replace")
                start_seconds = time.process_time()
                extract_plain_text(html, main_content=True)
                cpu_seconds += time.process_time() - start_seconds
    return cpu_seconds


if __name__ == "__main__":
    print(sum(map(measure_extraction_seconds, sys.argv[1:])))
