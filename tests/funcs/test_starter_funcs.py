from datetime import date, timedelta

import pytest
from arithmetic import calculate
from dates import date_after, days_between, time_in_zone
from hypothesis import given
from hypothesis import strategies as st
from workdays import working_days


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("0.1 + 0.2", "0.3"),
        ("1/3*3", "1"),
        ("(1200 - 950) / 950 * 100", "26.3157894736842"),
        ("2^100", str(2**100)),
        ("-2**2", "-4"),
        ("1,234.50 × 2", "2469"),
        ("（３＋４）÷２＝", "3.5"),
        ("200 * 15%", "30"),
        ("17 % 5", "2"),
        ("-7 // 2", "-4"),
        ("round(2.675, 2)", "2.68"),
        ("max(100,200)", "200"),
        ("mean(85,90,100)", "91.6666666666667"),
        ("sum(100, 200, 300)", "600"),
        ("1,000 * max(2, 3) + sum(sqrt(10,000), (1,500))", "4600"),
        ("round(1,234.567, 2) + log(1,000, 10)", "1237.57"),
        ("mean([1, 2, 6])", "3"),
        ("sqrt(144) + 3²", "21"),
        ("1000 * 10", "10000"),
        ("100000000000000 / 3", "33333333333333.3333"),
    ],
)
def test_calculate(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("1/0", "divides by zero"),
        ("9^9^9", "more than 1000 digits"),
        ("sqrt(-1)", "has no value"),
        ("len('abc')", "not an arithmetic expression"),
        ("two plus two", "not an arithmetic expression"),
        ("1,5 + 2", "not an arithmetic expression"),
        ("sum(1,000, 2,000)", "1,000 is ambiguous in sum.*1000 for one number"),
        ("sum(1,000,2,000)", "ambiguous"),
        ("mean([1,500, 2,500])", "ambiguous"),
        ("max(1,500 + 2,500)", "ambiguous"),
        ("min(（3）, ¥1，250.50)", "ambiguous"),
        ("log(8,128)", "ambiguous"),
        ("", "not an arithmetic expression"),
        ("1+" * 600 + "1", "longer than 1000"),
    ],
)
def test_calculate_names_what_it_cannot_do(expression, cause):
    with pytest.raises(ValueError, match=cause):
        calculate(expression)


@given(st.dates(date(2000, 1, 1), date(2100, 1, 1)), st.integers(0, 60), st.data())
def test_working_days_agrees_with_counting_them(start, length, data):
    some_days = st.lists(st.integers(-5, 65).map(lambda n: start + timedelta(n)), max_size=8).map(tuple)
    holidays, extra = data.draw(some_days), data.draw(some_days)
    days = [start + timedelta(n) for n in range(length + 1)]
    worked = [day for day in days if day in extra or (day.weekday() < 5 and day not in holidays)]
    assert working_days(start, days[-1], holidays, extra) == len(worked)


def test_working_days_with_another_weekend_or_swapped_dates():
    assert working_days(date(2026, 10, 1), date(2026, 10, 31), weekend="sun") == 27
    with pytest.raises(ValueError, match="before start"):
        working_days(date(2026, 10, 2), date(2026, 10, 1))


@pytest.mark.parametrize(
    ("later", "result"),
    [
        ({"days": 45}, "Wednesday 2027-03-17"),
        ({"months": 1}, "Sunday 2027-02-28"),
        ({"months": -2, "weeks": 1}, "Monday 2026-12-07"),
    ],
)
def test_date_after(later, result):
    assert date_after(date(2027, 1, 31), **later) == result


def test_days_between_counts_a_leap_day():
    assert days_between(date(2028, 2, 1), date(2028, 3, 1)) == 29


@pytest.mark.parametrize(
    ("when", "result"),
    [
        ("2027-03-10 10:30", "15:30 on Wednesday 2027-03-10"),
        ("2027-03-17T10:30:00", "14:30 on Wednesday 2027-03-17"),
        ("2027-03-10 9:00 PM", "02:00 on Thursday 2027-03-11"),
    ],
)
def test_time_in_zone_follows_each_zones_summer_time(when, result):
    assert time_in_zone(when, "America/New York", "Europe/London") == result


@pytest.mark.parametrize(
    ("when", "zone", "cause"),
    [
        ("noon", "UTC", "is no time"),
        ("9:00", "Asia/Beijing", "Asia/Shanghai"),
        ("2027-03-28 02:30", "Europe/Berlin", "clocks change"),
    ],
)
def test_time_in_zone_names_what_is_wrong(when, zone, cause):
    with pytest.raises(ValueError, match=cause):
        time_in_zone(when, zone, "UTC")
