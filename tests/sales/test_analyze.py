import json
import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

from tests.servers.samples import write_xlsx

SCRIPT = Path(__file__).parents[2] / "skills/sales-analysis/scripts/analyze.py"
ORDERS = "Oslo,100,2026-01-20\nRome,200,2026-01-21\nOslo,150.005,2026-02-02\nRome,100,2026-02-09\nBern,5,2026-02-09\n"
CLEAN = f"city,amount,date\n{ORDERS}"
REPORT = """\
| City | Orders | GMV |
| --- | ---: | ---: |
| Rome | 2 | 300.00 |
| Oslo | 2 | 250.01 |
| Bern | 1 | 5.00 |

Fastest growth (2026-01 → 2026-02):

1. Oslo +50.0%
2. Rome -50.0%

No sales before to compare with: Bern

Rome sold the most, of 5 orders worth 555.01 from 2026-01-20 to 2026-02-09.
"""


def run(file, *options):
    env = {"FERRY_WORKSPACE": str(file.parent), "LANG": "C.UTF-8", "TZ": "Asia/Shanghai"}
    command = [sys.executable, "-B", SCRIPT, f"--file={file.name}", *options]
    done = subprocess.run(command, env=env, capture_output=True, encoding="utf-8")
    assert "Traceback" not in done.stderr
    return f"refused: {done.stderr}" if done.returncode else done.stdout


@pytest.fixture
def analyze(tmp_path):
    def analyze(text, *options):
        (tmp_path / "orders.csv").write_text(text, encoding="utf-8")
        return run(tmp_path / "orders.csv", *options)

    return analyze


def test_every_sample_gives_the_expected_figures(shared):
    expected = json.loads((shared / "cases/sales/expected.json").read_bytes())
    [report] = {run(file) for file in (shared / "cases/sales").glob("*.csv")}
    rows = re.findall(r"(?m)^\| (\S+) \| (\d+) \| (\S+) \|$", report)
    assert rows == [(each["city"], str(each["orders"]), each["gmv"]) for each in expected["cities"]]
    assert re.findall(r"(?m)^\d\. (\S+) \+(\S+)%", report) == [tuple(each.values()) for each in expected["growth"]]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        f"销售明细\n\n收货城市,成交金额（元）,下单时间\n{ORDERS}合计,555.005,\n制表人：张三\n",
        "Sales Rep,Tax Amount,shipCity,ORDER_AMOUNT,Order Date\n" + re.sub("(?m)^(?=.)", "Li,1,", ORDERS),
        CLEAN.replace("Rome,100", "ROME ,100").replace("2026-02-02", "2026-01-31T20:00:00Z"),
        CLEAN.replace("-", ""),
    ],
)
def test_the_report(analyze, text):
    assert analyze(text) == REPORT


def test_growth_by_week_and_by_day(analyze):
    assert "(2026-02-02 – 02-08 → 2026-02-09 – 02-15):\n\n1. Oslo -100.0%" in analyze(CLEAN, "--period=week")
    assert "(2026-02-02 → 2026-02-09)" in analyze(CLEAN, "--period=day")
    assert "No growth to show" in analyze("city,amount,date\nOslo,1,2026-01-01\n")


def test_rows_that_cannot_be_read_are_named(analyze):
    bad = "Oslo,n/a,2026-02-01\n,5,2026-02-30\nOslo,1,234.5,2026-02-01\nTotal,900,\n"
    assert analyze(CLEAN + bad).removeprefix(REPORT).split("\n")[3:8] == [
        '- Row 7: amount is "n/a"',
        '- Row 8: city is empty, date is "2026-02-30"',
        "- Row 9: it has more fields than the header",
        "",
        "Row 10 is a total of 900.00, which differs from the orders.",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"shop,amount,date\n{ORDERS}", "the city column is missing. The columns are: shop, amount, date"),
        ("city,amount,revenue,date\nOslo,1,2,2026-01-01\n", 'amount column is ambiguous: "amount" or "revenue"'),
        ("city,amount,Amount,date\nOslo,1,2,2026-01-01\n", "amount column is ambiguous"),
        ("city,amount,date\nOslo,1,01/02/2026\n", '"01/02/2026" could be 2026-01-02 or 2026-02-01'),
        ("city,amount,date\nOslo,$1,2026-01-01\nOslo,€1,2026-01-01\n", "amounts in $ and €"),
        ("city,amount,date\n", "no orders"),
    ],
)
def test_what_is_missing_or_ambiguous_is_named(analyze, text, cause):
    said = analyze(text)
    assert said.startswith("refused")
    assert cause in said


def test_columns_and_the_order_of_dates_can_be_given(analyze):
    given = analyze(f"shop,net,when\n{ORDERS}", "--city-column=SHOP", "--amount-column=net", "--date-column=when")
    note = 'Here "City" is the column "shop", an order is a row, and "GMV" is the sum of "net".'
    assert given.strip() == f"{REPORT.strip()}\n\n{note}"
    assert analyze(f"town,revenue,when\n{ORDERS}", "--city-column=town", "--date-column=when") == REPORT
    assert 'no column "town"' in analyze(CLEAN, "--city-column=town")
    assert "was read as 2026-02-01" in analyze("city,amount,date\nOslo,1,01/02/2026\n", "--date-order=dmy")


def test_a_workbook_s_sheet_of_orders_is_found(tmp_path):
    rows = [line.split(",") for line in ORDERS.splitlines()]
    orders = [["City", "GMV", "Date"], *([c, float(a), datetime.fromisoformat(d)] for c, a, d in rows)]
    write_xlsx(tmp_path / "one.xlsx", notes=[["Read me"]], orders=[["Title"], [], *orders])
    write_xlsx(tmp_path / "two.xlsx", east=orders[:2], west=orders)
    assert run(tmp_path / "one.xlsx") == REPORT
    assert 'several sheets: "east", "west"' in run(tmp_path / "two.xlsx")
    assert run(tmp_path / "two.xlsx", "--sheet=west") == REPORT


def test_a_city_s_name_stays_text(analyze):
    assert r"| !\[x\](y)\|\<b> | 1 | 1.00 |" in analyze("city,amount,date\n![x](y)|<b>,1,2026-01-01\n")


def test_hidden_rows_and_sheets_and_cells_without_a_value_are_named(tmp_path):
    day = datetime(2026, 1, 5)
    rows = [["city", "amount", "date"], ["Oslo", 10, day], ["Oslo", 5, day], ["Rome", "=B2*2", day], ["#N/A", 7, day]]
    write_xlsx(tmp_path / "a.xlsx", Orders=rows, Old=rows)
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    book["Orders"].row_dimensions[3].hidden = True
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    text = run(tmp_path / "a.xlsx")
    assert "| Oslo | 2 | 15.00 |" in text
    assert re.search(r'Row 4: amount is ".*no saved value.*\n- Row 5: city is "#N/A"', text)
    assert "Hidden or filtered rows are included: 3." in text
    assert "Hidden sheets are not counted: Old" in text
