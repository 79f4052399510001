"""What Ferry reads out of a request, and out of a small model's answer, by itself."""

import pytest

from ferry.agent.small.conditions import conditions_of, without
from ferry.agent.small.currencies import without_made_up_currency
from ferry.agent.small.figures import unsupported, unsupported_dates
from ferry.agent.small.naming import absent_files, hinted_files, named_files, without_name
from ferry.store.events import UserSaid
from ferry.store.workspaces.workspace import WorkspaceFile

PATHS = ("sales.csv", "sales 2025.csv", "hr/Leave_Policy.docx", "rota_week15.csv", "值班表.xlsx", "a.txt")
PATHS += ("R&D.txt", "thanks.mp3", "east/budget.txt", "west/budget.txt")
FILES = [WorkspaceFile(path=path, size=1, modified=0) for path in PATHS]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("total of SALES.CSV?", ["sales.csv"]),
        ("total of sales 2025.csv?", ["sales 2025.csv"]),
        ("what does the leave policy say", ["hr/Leave_Policy.docx"]),
        ("看下值班表里谁周一", ["值班表.xlsx"]),
        ("is a wholesales.csv a file?", []),
        ("open sales.xlsx", []),
        ("thanks!", []),
        ("budget.txt in the west folder", ["west/budget.txt"]),
        ("budget.txt", ["east/budget.txt", "west/budget.txt"]),
    ],
)
def test_a_file_is_named_as_people_name_it(text, named):
    assert [file.path for file in named_files(UserSaid(text=text), FILES)] == named


@pytest.mark.parametrize(
    ("text", "hinted"),
    [("who is on the rota?", ["rota_week15.csv"]), ("周一谁值班", ["值班表.xlsx"]), ("how were sales in 2025", [])],
)
def test_a_word_that_only_one_name_has_is_a_hint(text, hinted):
    assert hinted_files(text, FILES, []) == hinted


@pytest.mark.parametrize(
    ("text", "absent"),
    [
        ("sum sales.csv into total.txt", ["total.txt"]),
        ("打开值班表.xlsx", []),
        ("what does R&D.txt say", []),
        ("see sales 2025.csv, http://wiki.corp.example/x.pdf or ann@corp.example, e.g. in Node.js", []),
        ("read oldsales.csv", ["oldsales.csv"]),
    ],
)
def test_names_that_no_file_has(text, absent):
    assert absent_files(text, PATHS) == absent


@pytest.mark.parametrize(
    ("answer", "source", "doubted"),
    [
        ("It is 1,234.50.", "1234.5", []),
        ("About 294.1", "294.0833", []),
        ("共 93.51 万元", "935100", []),
        ("That is 12.5%.", "0.125", []),
        ("Ring 4410.", "Ann,4401,17", ["4410"]),
        ("There are 17, in 3 rooms.", "Ann,4401,17", []),
        ("```\nx = 500\n```", "", []),
    ],
)
def test_a_figure_needs_a_source_however_it_is_spelt(answer, source, doubted):
    assert unsupported(answer, [source]) == doubted


@pytest.mark.parametrize(
    ("answer", "source", "doubted"),
    [
        ("Due on May 27th.", "Thursday 2027-05-27", []),
        ("5月27日到期", "27/05/2027", []),
        ("Due on 12 May 2027.", "12 April 2027", ["12 May"]),
        ("In May 2027, at 10:30 may be best.", "", []),
    ],
)
def test_a_date_needs_a_source_however_it_is_spelt(answer, source, doubted):
    assert unsupported_dates(answer, [source]) == doubted


def test_a_mail_address_needs_a_source():
    assert unsupported("Ann@corp.example or hr@corp.example.", ["ann@corp.example"]) == ["hr@corp.example"]


def test_a_search_within_a_file_leaves_its_name_out():
    assert without_name("sick days in the Leave policy.docx?", FILES[2]).split() == ["sick", "days", "in", "the", "?"]
    assert without_name("值班表", FILES[4]) == "值班表"


@pytest.mark.parametrize(
    ("asked", "where", "kept"),
    [
        ("travel costs?", "Kind = 'Travel' AND Status = 'Paid'", "Kind = 'Travel'"),
        ("travel costs?", "[Paid by] IN ('Ann', 'Bob') AND Kind = 'Travel'", "Kind = 'Travel'"),
        ("travel costs?", "Kind = 'Travel' AND Day BETWEEN '2026-01-01' AND '2026-02-01'", "Kind = 'Travel'"),
        ("travel in March?", "Kind = 'Travel' AND Day LIKE '2026-03%'", None),
        ("who has resigned in sales", "Team = 'Sales' AND Status = 'Resigned' AND Age > 30", None),
        ("研发部的总额是多少", "部门 = '研发部' AND 是否到货 = '是'", "部门 = '研发部'"),
        ("研发部没到货的", "部门 = '研发部' AND 是否到货 = '否'", None),
    ],
)
def test_conditions_that_the_request_does_not_speak_of(asked, where, kept):
    sql = f"SELECT * FROM data WHERE {where} ORDER BY 1"
    added = [each.text for each in conditions_of(sql, asked) if not each.asked]
    assert without(sql, added) == f"SELECT * FROM data WHERE {kept or where} ORDER BY 1"


@pytest.mark.parametrize(
    ("answer", "source", "mended"),
    [
        ("It is 1660 euros.", "Amount is in $.", "It is 1660."),
        ("It is $1,660.", "Amount is in $.", "It is $1,660."),
        ("It is $1,660.", "1660", "It is 1,660."),
        ("It is HK$100.", "100 港币", "It is HK$100."),
        ("Use =$A$10, or print $1.", "10", "Use =$A$10, or print $1."),
        ("Run `awk '{print $12}'`.", "12", "Run `awk '{print $12}'`."),
        ("It is €40.", "共 40 欧元", "It is €40."),
        ("That is 11 pounds, for 3 European sites.", "5 kg", "That is 11 pounds, for 3 European sites."),
    ],
)
def test_a_currency_needs_a_source(answer, source, mended):
    assert without_made_up_currency(answer, [source]) == mended
