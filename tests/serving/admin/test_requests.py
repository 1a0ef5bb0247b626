"""The admin routes of the register."""

import json

import httpx
import pytest

from guard.register.location import RegisterLocation
from tests.serving.rig import REFUSAL

PEOPLE = "Ticket;Kunde;Telefon\nT-1;Odalys Brennecke;030 55501834\nT-2;John Smith;\n"
COLUMNS = {"column": ["request=Ticket", "name=Kunde"], "suffix": ".csv", "region": "DE"}


@pytest.fixture
def guard(start, tmp_path):
    return start(register=RegisterLocation(str(tmp_path / "people.register")))


def ids(response):
    assert response.status_code == 200, response.text
    return [one["id"] for one in response.json()["requests"] if one["state"] != "in_bundle"]


def test_every_route_needs_the_admin_key(guard):
    paths = guard.admin.get("/openapi.json").json()["paths"]
    routes = [(verb, path) for path in paths for verb in paths[path] if path not in ("/", "/console", "/metrics")]
    assert ("put", "/requests/{id}") in routes and "$ref" not in json.dumps(
        paths["/requests/{id}"]["put"]["requestBody"]
    )
    assert {httpx.request(verb, guard.admin_url + path.format(id="a")).status_code for verb, path in routes} == {401}


def test_mistakes_get_their_status_and_store_nothing(guard):
    name = {"name": "Ruvim Talcott"}
    guard.admin.put("/requests/T-1", json={"name": "Wenna Ashgrove"})
    for verb, path, body, expected in [
        ("PUT", "/requests/Ruvim Talcott", name, 400),
        ("PUT", "/requests/a%0Ab", name, 400),
        ("PUT", "/requests/T-2", {}, 400),
        ("PUT", "/requests/T-2", [name], 400),
        ("PUT", "/requests/T-2", {"email": "Talcott@example.org"}, 400),
        ("POST", "/requests", name | {"id": "T-1"}, 409),
        ("PATCH", "/requests/T-1", {"allow": "wenna ashgrove"}, 400),
        ("PATCH", "/requests/T-1", {"disallow": "Ruvim Talcott"}, 400),
        ("PATCH", "/requests/T-1", name, 400),
        ("PATCH", "/requests/ER-1", {"allow": "Talcott"}, 409),
        ("PATCH", "/requests/T-2", {"allow": "Talcott"}, 404),
        ("DELETE", "/requests/T-2", None, 404),
        ("GET", "/requests/Ruvim Talcott", None, 404),
        ("GET", "/requests/a%00b/evidence", None, 404),
        ("GET", "/requests?limit=0", None, 400),
        ("GET", "/requests?name=Talcott", None, 400),
        ("POST", "/requests/import?dryrun=true", None, 400),
        ("POST", "/requests/import", None, 400),
    ]:
        response = guard.admin.request(verb, path, json=body)
        assert (response.status_code, "Talcott" in response.text) == (expected, False), (verb, path, response.text)
    assert ids(guard.admin.get("/requests")) == ["T-1"] and guard.service.register.store.last_event() == 1


def test_pages_search_and_what_is_not_yet_unlearned(guard):
    made = [
        guard.admin.post("/requests", json={"name": name})
        for name in ("Ruvim Talcott", "Zoé Ashgrove", "Odalys Brennecke")
    ]
    talcott, ashgrove, brennecke = (response.json()["id"] for response in made)
    assert (made[0].status_code, made[0].headers["location"]) == (201, f"/requests/{talcott}")
    first = guard.admin.get("/requests?limit=2")
    rest = guard.admin.get("/requests", params={"offset": first.json()["next_offset"]})
    assert ids(first) + ids(rest) == [brennecke, ashgrove, talcott] and rest.json()["next_offset"] is None
    [own] = [one for one in rest.json()["requests"] if one["id"] == "ER-1"]
    assert (own["name"], own["unlearned"], own["status"]["names"]) == (None, True, "in_force")
    assert ids(guard.admin.post("/requests/search", json={"search": "zoe ash"})) == [ashgrove]
    guard.admin.delete(f"/requests/{ashgrove}")
    assert guard.admin.get("/requests?not_unlearned=true").json()["total"] == 2
    assert [json.loads(line)["request"] for line in guard.admin.get("/export").text.splitlines()] == [
        talcott,
        brennecke,
    ]


def test_an_upload_is_previewed_and_then_in_force(guard):
    preview = guard.admin.post("/requests/import", params=COLUMNS | {"dry_run": True}, content=PEOPLE).json()
    assert preview["counts"] == {"added": 2} and preview["requests"][0]["identifiers"] == ["+49 30 55501834"]
    assert "John Smith" in str(preview["warnings"]) and ids(guard.admin.get("/requests")) == []
    assert guard.admin.post("/requests/import", params=COLUMNS, content=PEOPLE).json()["counts"] == {"added": 2}
    assert REFUSAL in guard.chat("Call +49 30 55501834").text
    too_large = guard.admin.post("/requests/import", content="name\n" + "Ruvim Talcott\n" * 160_000)
    assert too_large.status_code == 413 and "requests import" in too_large.text


def test_adding_a_common_name_warns(guard):
    assert "common" in guard.admin.put("/requests/T-1", json={"name": "John Smith"}).json()["warnings"][0]
    assert guard.admin.put("/requests/T-2", json={"name": "Ruvim Talcott"}).json()["warnings"] == []
