import shutil
from datetime import date

import pytest

from documents import querying
from documents.__main__ import query
from tests.servers.samples import SAVED_BY_LIBREOFFICE, answer, refusal, write_xlsx

SQL = "SELECT city c, count(*) n, sum(amount) s, max(date) d FROM data WHERE date > '2026-01-02' GROUP BY 1"
ROWS = ["| Paris | 2 | 1500.7 | 2026-03-20 |", "| 北京 | 1 | -0.1 | 2026-02-03 |"]
CLEAN = "city,amount,date\nParis,7,2026-01-01\nParis,1200.5,2026-01-15\n北京,-0.1,2026-02-03\nParis,300.2,2026-03-20\n"
SAVED = {
    "clean": CLEAN.encode(),
    "gbk": CLEAN.replace("\n", "\r\n").encode("gbk"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "german": (
        " CITY;Amount ;DATE\nParis;7;01.01.2026\nPARIS;1.200,5;15.01.2026\n\n"
        "北京;0,1-;03.02.2026\nParis;300,2;20.03.2026\n;;\n"
    ).encode(),
    "american": (
        'sep=,\ncity,amount,date\nParis,$7,1/1/26\nParis,"$1,200.50",1/15/26\n'
        "北京,($0.10),2/3/26\nParis,$300.20,3/20/26"
    ).encode(),
    "report": (
        "Orders\nExported:,2026-04-01\n\nDetails,Values,\ncity,amount,date\n,元,\nParis,７,2026年1月1日\n"
        "Paris,1 200.5,15 Jan 2026\ncity,amount,date\n北京,−0.1,2026/2/3\n Paris ,3.002E+02,46101\nTotal,1507.6,\n"
        "Note: not audited\n"
    ).encode("utf-8-sig"),
    "bare total": f"{CLEAN},1507.6,\n".encode(),
}


@pytest.fixture
def ask(workspace):
    def ask(content, sql, **options):
        (workspace / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        querying._sheets.cache_clear()
        return query("t.csv", sql, **options)

    return ask


@pytest.mark.parametrize("form", SAVED)
def test_however_it_was_saved_the_answer_is_the_same(ask, form):
    assert answer(ask(SAVED[form], SQL)).split("\n\n")[0].splitlines()[2:] == ROWS
    assert "| 4 | 1507.6 |" in answer(ask(SAVED[form], "SELECT count(*), sum(amount) FROM t"))


def test_rows_that_are_left_out_and_cells_that_are_no_numbers_are_named(ask):
    text = answer(
        ask(f"{CLEAN}Rome,about 5,2026-04-01\nOslo,1,234.50,2026-04-02\n合计,1,\n", "SELECT sum(amount) FROM data")
    )
    assert "| 1507.6 |" in text
    assert 'No number, so NULL: row 6 ("about 5")' in text
    assert "Left out: row 7 (more fields than the header), row 8 (totals)" in text


def test_subtotals_are_left_out_but_a_company_called_total_is_not(ask):
    content = "firm,amount\nTotal,1\nShell,2\nOil subtotal,3\n华为,4\n科技小计,4\nTOTAL,7\n"
    assert "| 3 | 7 |" in answer(ask(content, "SELECT count(*), sum(amount) FROM data"))


def test_what_is_ambiguous_is_never_guessed(ask):
    dates = "id,due\n1,01/02/2026\n2,03/04/2026\n"
    assert '"01/02/2026" could be 2026-01-02 or 2026-02-01' in refusal(ask(dates, "SELECT min(due) FROM data"))
    assert "| 2026-01-02 |" in answer(ask(dates, "SELECT min(due) FROM data", date_order="mdy"))
    assert "| 3 |" in answer(ask(dates, "SELECT sum(id) FROM data"))
    assert "could be 1.234 or 1234" in refusal(ask("a;n\nx;1.234\ny;5\n", "SELECT sum(n) FROM data"))
    assert "in $ and €" in refusal(ask("a,n\nx,$1\ny,€5\n", "SELECT sum(n) FROM data"))
    assert "row 2: a quotation mark" in refusal(ask('a,n\n"x,1\ny,5\n', "SELECT 1"))


def test_codes_keep_their_digits_and_names_stay_names(ask):
    content = 'zip,card,"a""; DROP TABLE data; --",2025\n010020,6222021234567890123,x|y,1\n'
    assert answer(ask(content, "SELECT * FROM data")).endswith("| 010020 | 6222021234567890123 | x\\|y | 1 |")


def test_a_report_with_merged_cells_and_two_rows_of_header(workspace):
    for name in ("report.xlsx", "report.xls"):
        shutil.copy(SAVED_BY_LIBREOFFICE / name, workspace)
        text = answer(query(name, 'SELECT 地区, sum("一季度 金额") FROM 销售 GROUP BY 1'))
        assert "| 华东 | 30.75 |\n| 华北 | 30 |" in text


def test_sheets_are_tables_that_can_be_listed_and_joined(workspace):
    write_xlsx(
        workspace / "b.xlsx",
        ["B2:B3"],
        orders=[["who", "total", "day"], ["li", 10, date(2026, 1, 2)], ["li", None, date(2026, 1, 3)]],
        **{"team list": [["who", "team"], ["Li", "east"]]},
    )
    assert 'Table "orders", 2 rows: "who" text (li), "total" number, "day" date (2026-01-02 to' in answer(
        query("b.xlsx")
    )
    assert "| east | 10 |" in answer(
        query("b.xlsx", 'SELECT team, sum(total) FROM orders JOIN "team list" USING (who)')
    )
    assert 'Table "team list"' in refusal(query("b.xlsx", "SELECT * FROM data"))


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM data",
        "SELECT 1 FROM data; DROP TABLE data",
        "ATTACH '{folder}/other.db' AS other",
        "VACUUM INTO '{folder}/other.db'",
        "PRAGMA database_list",
        "SELECT load_extension('{folder}/other')",
    ],
)
def test_it_only_selects(ask, workspace, sql):
    assert "read-only" in refusal(ask(CLEAN, sql.format(folder=workspace)))
    assert [path.name for path in workspace.iterdir()] == ["t.csv"]


def test_a_long_result_is_cut_and_an_endless_query_stopped(ask, monkeypatch):
    counting = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c {}) SELECT {} FROM c"
    text = answer(ask(CLEAN, counting.format("LIMIT 5000", "n")))
    assert "of 5000 rows" in text
    assert len(text) < 3000
    monkeypatch.setattr(querying, "SECONDS", 0)
    assert "was stopped" in refusal(ask(CLEAN, counting.format("", "count(*)")))


def test_other_files_are_joined_by_their_names(workspace):
    (workspace / "orders.csv").write_bytes(SAVED["gbk"])
    (workspace / "税率.csv").write_text("city;rate\nParis;2\n北京;10\n")
    write_xlsx(workspace / "book.xlsx", Heads=[["city", "head"], ["Paris", "Ann"]], Other=[["a", "b"], [1, 2]])
    sql = 'SELECT head, sum(amount * rate) FROM data JOIN "税率.csv" USING (city) JOIN "book.xlsx/heads" USING (city)'
    assert "| Ann | 3015.4 |" in answer(query("orders.csv", sql))
    assert '"book.xlsx/Heads", "book.xlsx/Other"' in refusal(query("orders.csv", 'SELECT * FROM data, "book.xlsx"'))
    assert "absent.csv" in refusal(query("orders.csv", 'SELECT * FROM "absent.csv"'))


def test_a_tables_description_says_what_was_tidied(workspace):
    (workspace / "a.csv").write_text("city,amount\n" + "Paris,$1\n" * 3 + "PARIS,$2\n")
    described = answer(query("a.csv"))
    assert '"PARIS" as "Paris"' in described and "$ beside the number" in described


@pytest.mark.parametrize("name", ["Net amount (EUR)", "net_amount_eur", "Net_amount(EUR)"])
def test_a_name_with_spaces_may_be_written_bare(ask, name):
    table = "city,Net amount (EUR)\nNet amount (EUR),7\nOslo,5\n"
    assert "| 5 |" in answer(ask(table, f"SELECT sum({name}) AS n FROM data WHERE city <> 'Net amount (EUR)'"))


def test_a_label_that_no_cell_holds_is_not_passed_off_as_zero(ask):
    counting = "SELECT count(*) FROM data WHERE city = "
    assert "The nearest: \"city\" = 'Paris'" in answer(ask(CLEAN, counting + "'Pariss'"))
    assert "nearest" not in answer(ask(CLEAN, counting + "'paris'")) + answer(ask(CLEAN, counting + "'Rome'"))


def test_a_keyword_may_touch_a_chinese_name(ask):
    assert "| 北京 |" in answer(ask("城市,金额\n北京,7\n上海,5\n", "SELECT城市 FROM data ORDER BY金额 DESC LIMIT 1"))


@pytest.mark.parametrize(
    ("about", "rows"),
    [
        ("two x-rays and a crown in Oslo", ["| X-ray | Oslo | 19 |", "| Gold crown | Oslo | 690 |"]),
        ("北京的 crown 多少钱", ["| Gold crown | 北京 | 500 |"]),
        ("the total for Oslo", []),
        ("all except the filling", []),
    ],
)
def test_a_description_has_the_rows_that_are_named_one_by_one(ask, about, rows):
    table = "item,city,price\nX-ray,Oslo,19\nGold crown,Oslo,690\nGold crown,北京,500\nFilling,Oslo,135\n"
    assert answer(ask(table, "", about=about)).partition("Only the rows")[2].splitlines()[3:] == rows


def test_a_word_of_the_question_is_not_taken_for_a_yes_or_no(ask):
    table = "部门,金额,到货\n研发部,750,是\n研发部,3600,否\n市场部,20,是\n"
    assert "Only the rows" not in answer(ask(table, "", about="研发部的总金额是多少"))


def test_mending_one_name_leaves_another_columns_alone(ask):
    table = "Sales region,Margin,Margin %\nNorth,4000,30\n"
    assert "| 4000 |" in answer(ask(table, "SELECT sum(Margin) AS n FROM data WHERE Sales region = 'North'"))


def test_what_a_function_gives_is_not_sought_in_the_cells(ask):
    assert "No cell" not in answer(ask(CLEAN, "SELECT count(*) FROM data WHERE substr(city, 1, 3) = 'Par'"))
