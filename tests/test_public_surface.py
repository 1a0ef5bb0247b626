import json

from tests.surface import PINNED, surface


def test_nothing_that_was_released_is_gone_or_changed():
    now = surface()
    lost = {kind: sorted({*lines} - {*now[kind]}) for kind, lines in json.loads(PINNED.read_text()).items()}
    assert lost == {"python": [], "commands": [], "routes": [], "metrics": []}
