# shellcheck shell=bash
# Generates a small multilingual WET file and a WARC file of HTML pages, as substitutes for files from Common Crawl.

sample_sentences=(
    'eng|The morning ferry leaves the harbour at seven'
    'rus|Расписание паромов для жителей острова'
    'zho|港口的渡轮每天早上七点出发'
    'deu|Der Fährplan für die Küste gilt ab März'
    'fra|Le bac quitte le port à sept heures'
)

# print_record NUMBER TYPE BLOCK HEADER...
print_record() {
    # Content-Length counts bytes, not characters.
    local LC_ALL=C
    printf 'WARC/1.0\r\nWARC-Type: %s\r\nWARC-Date: 2024-03-01T12:00:00Z\r\n' "$2"
    printf 'WARC-Record-ID: <urn:uuid:00000000-0000-4000-8000-%012d>\r\n' "$1"
    printf '%s\r\n' "${@:4}"
    printf 'Content-Length: %d\r\n\r\n%s\r\n\r\n' "${#3}" "$3"
}

# print_sample PAGE_COUNT
print_sample() {
    local page_number sentence
    print_record 0 warcinfo 'description: a generated sample' 'Content-Type: application/warc-fields'
    for ((page_number = 1; page_number <= $1; page_number++)); do
        sentence=${sample_sentences[page_number % ${#sample_sentences[@]}]}
        print_record "$page_number" conversion "${sentence#*|} ($page_number)" 'Content-Type: text/plain' \
            "WARC-Target-URI: https://${sentence%|*}.example/$page_number" \
            "WARC-Identified-Content-Language: ${sentence%|*}"
    done
}

# print_html_sample PAGE_COUNT
print_html_sample() {
    local page_number html hosts=(harbour.example harbour.example news.example islands.example)
    for ((page_number = 1; page_number <= $1; page_number++)); do
        html="<title>Timetable $page_number</title><nav><a href=/>Home</a></nav>"
        html+="<p>The morning <b>ferry</b> leaves pier $page_number at seven &amp; returns before noon.</p>"
        html+="<footer>Contact</footer>"
        print_record "$page_number" response $'HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n'"$html" \
            'Content-Type: application/http; msgtype=response' \
            "WARC-Target-URI: https://${hosts[page_number % ${#hosts[@]}]}/$page_number"
    done
}
