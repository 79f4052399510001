import io
import zipfile
from urllib.parse import quote

import pytest

MB = 1024 * 1024


def test_a_file_comes_back_as_it_went(live):
    person, name = live.person(), '报告/五月 "100%"#?.csv'
    route = f"/api/files/{quote(name)}"
    assert person.put(route, content=b"\x00\xff\r\n").json()["size"] == 4
    assert [file["path"] for file in person.get("/api/files").json()] == [name]
    fetched = person.get(route)
    assert fetched.content == b"\x00\xff\r\n"
    assert fetched.headers["Content-Disposition"] == f"attachment; filename*=UTF-8''{quote(name[3:])}"
    person.delete(route)
    assert person.get(route).status_code == 404


@pytest.mark.parametrize("name", ["page.html", "drawing.svg", "module.js", "paper.pdf", "feed.xml", "picture.PNG"])
def test_no_file_is_served_as_active_content(live, name):
    person = live.person()
    person.put(f"/api/files/{name}", content=b"<script>alert(1)</script>", headers={"Content-Type": "text/html"})
    headers = person.get(f"/api/files/{name}").headers
    assert headers["Content-Type"] == ("image/png" if name.endswith("PNG") else "application/octet-stream")
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in headers["Content-Security-Policy"]


def test_no_path_leads_out_of_the_workspace(live):
    person = live.person()
    person.put("/api/files/own", content=b"1")
    (live.site.layout.workspaces / person.name / "link").symlink_to(live.site.layout.var)
    for path in ("..%2F..%2Fadmin.token", "%2Fadmin.token", "link/admin.token", "a%00b"):
        assert person.get(f"/api/files/{path}").status_code in (400, 404)
        assert person.put(f"/api/files/{path}", content=b"1").status_code == 400


@pytest.mark.parametrize("announced", [True, False])
def test_each_limit_is_refused_by_name(live, announced):
    person = live.person()

    def refusal(method, path, size):
        content = b" " * size
        answer = person.request(method, path, content=content if announced else iter([content]))
        assert answer.status_code == 413
        return answer.json()["error"]["message"]

    assert "max_request_mb" in refusal("POST", "/api/calls", MB + 1)
    assert "max_upload_mb" in refusal("PUT", "/api/files/big", 2 * MB + 1)
    person.put("/api/files/fits", content=b" " * 2 * MB).raise_for_status()
    assert "max_workspace_mb" in refusal("PUT", "/api/files/more", MB + 1)
    assert [path.name for path in (live.site.layout.workspaces / person.name).iterdir()] == ["fits"]


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("minutes/SKILL.md", text)
    return content.getvalue()


def test_an_uploaded_skill_works_at_once_and_a_broken_one_is_explained(live):
    admin = live.person(admin=True)
    skill = "---\nname: minutes\ndescription: Writes the minutes of a meeting.\n---\nBe brief.\n"
    assert admin.put("/api/skills/minutes.zip", content=zipped(skill)).json()[0]["name"] == "minutes"
    [best] = live.person().get("/api/skills", params={"match": "/minutes please"}).json()
    assert (best["name"], best["active"]) == ("minutes", True)

    refused = admin.put("/api/skills/minutes.zip", content=zipped("---\nname: minutes\n"))
    assert refused.status_code == 400
    assert "SKILL.md" in refused.text and str(live.site.layout.var) not in refused.text
