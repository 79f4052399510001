import pytest

from ferry.service.titles import title_for


@pytest.mark.parametrize(
    ("message", "title"),
    [
        ("What time is it\nin Tokyo?", "What time is it in Tokyo?"),
        ("Hi, could you please check the March invoices? They are in the folder.", "Check the March invoices?"),
        ("Compare the two attached supplier contracts clause by clause", "Compare the two attached supplier…"),
        ("你好，请帮我核对三月份的发票。文件都在工作区里，有问题的请列出来。", "核对三月份的发票"),
        ("把附件里的两份供应商合同逐条对比一下并列出所有不一致的地方", "把附件里的两份供应商合同逐条对比一下并…"),
        ("/weekly-report Wrote the importer.\nFixed two bugs.\nMet the client.", "Wrote the importer"),
        ("/sales-analysis 哪个城市卖得最好？", "哪个城市卖得最好？"),
        ("History of the company, from its start in 1998 until today", "History of the company, from its start…"),
        ("x" * 5000, "x" * 39 + "…"),
    ],
)
def test_a_title_is_short_and_says_what_was_asked(message, title):
    assert title_for(message) == title
