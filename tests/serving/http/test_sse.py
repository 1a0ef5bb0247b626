from hypothesis import given
from hypothesis import strategies as st

from serving.sse import EventParser

STREAM = (
    "\ufeffdata: a\u2028b\r\ndata:c\r\n\r\n: ping\r\n\r\nevent: ping\ndata: 12:00\n\ndata: d\n\ndata:\n\n"
    'event: ping\n\ndata: {"type": "ping"}\n\ndata: {}\n\nevent: message\rdata: e\r\rdata: unfinished'
).encode()


@given(st.sets(st.integers(0, len(STREAM))))
def test_events_do_not_depend_on_where_the_bytes_are_cut(cuts):
    parser, start, events = EventParser(), 0, []
    for end in [*sorted(cuts), len(STREAM)]:
        events += parser.feed(STREAM[start:end])
        start = end
    assert events == ["a\u2028b\nc".encode(), b"d", b"e"]
