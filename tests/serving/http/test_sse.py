from hypothesis import given
from hypothesis import strategies as st

from serving.http.sse import EventParser

STREAM = ": ping\r\n\r\nevent: x\r\ndata: a\u2028b\r\ndata:c\r\n\r\ndata: d\n\ndata: e\r\rdata: unfinished".encode()


@given(st.sets(st.integers(0, len(STREAM))))
def test_events_do_not_depend_on_where_the_bytes_are_cut(cuts):
    parser, start, events = EventParser(), 0, []
    for end in [*sorted(cuts), len(STREAM)]:
        events += parser.feed(STREAM[start:end])
        start = end
    assert events == ["a\u2028b\nc".encode(), b"d", b"e"]
