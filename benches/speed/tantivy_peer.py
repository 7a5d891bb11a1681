"""Indexes the `content` of exported documents with tantivy, with positions, and prints the CPU seconds that it took.

Usage: tantivy_peer.py DOCUMENTS_FILE INDEX_DIRECTORY. Reading and parsing the input are not counted.
"""

import json
import sys
import time

import tantivy

HEAP_BYTES = 256_000_000


def main() -> None:
    documents_path, index_directory = sys.argv[1:]
    with open(documents_path, "rb") as lines:
        documents = [tantivy.Document(content=json.loads(line)["content"]) for line in lines]
    schema = tantivy.SchemaBuilder().add_text_field("content", stored=False, index_option="position").build()
    started_at = time.process_time()
    writer = tantivy.Index(schema, path=index_directory).writer(heap_size=HEAP_BYTES, num_threads=1)
    for document in documents:
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    print(time.process_time() - started_at)


if __name__ == "__main__":
    main()
