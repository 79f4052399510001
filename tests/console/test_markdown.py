from playwright.sync_api import expect

MARKUP = """
<script>document.title = "ran"</script> <img src=x onerror="document.title = 'ran'"> <style>body {display: none}</style>

![chart](http://elsewhere.test/?secret=1) ![](//elsewhere.test/a.png) ![](../session) ![](data:image/png;base64,AAAA)

[press](javascript:alert(1)) [admin](#/admin) [wiki](https://wiki.test/page)

```" onclick="alert(1)
<b>code</b>
```
"""


def test_what_a_model_writes_stays_text_and_loads_nothing(colleague, model):
    model.say(MARKUP)
    colleague.ask("<i>Show</i> me")
    expect(colleague.page.locator(".asked")).to_have_text("<i>Show</i> me")
    expect(colleague.answer).to_contain_text('<script>document.title = "ran"</script>')
    expect(colleague.answer.locator("pre")).to_have_text("<b>code</b>")
    expect(colleague.answer.locator("script, style, img, b, [onclick]")).to_have_count(0)
    addresses = colleague.answer.locator("a").evaluate_all("links => links.map((link) => link.href)")
    assert addresses == ["http://elsewhere.test/?secret=1", "https://wiki.test/page"]


def test_code_tables_and_answers_are_copied_over_plain_http(colleague, model):
    text = "| City | GMV |\n|---|--:|\n| 深圳<br>南山 | -1,200.50 |\n| =SUM(A1) | 7 |\n\n```python\nprint('hi')\n```"
    model.say(text)
    colleague.ask("Figures")
    expect(colleague.answer.locator(".hljs-string")).to_have_text("'hi'")
    expect(colleague.answer.get_by_role("cell", name="7")).to_have_attribute("align", "right")

    colleague.button("Copy").click()
    assert colleague.pasted() == "print('hi')"
    colleague.button("Copy table").click()
    assert colleague.pasted() == 'City\tGMV\n深圳 南山\t-1,200.50\n"\'=SUM(A1)"\t7'
    colleague.button("Copy the answer").click()
    assert colleague.pasted() == text


def test_chinese_punctuation_does_not_break_bold_or_links(colleague, model):
    model.say("**注意：**请看**“附件”**和 report.md，地址是 http://wiki.test/a，谢谢。")
    colleague.ask("提醒我")
    expect(colleague.answer.locator("strong")).to_have_text(["注意：", "“附件”"])
    expect(colleague.answer.locator("a")).to_have_text(["http://wiki.test/a"])
