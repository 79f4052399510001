"""The words that give away what a request needs, in English and Chinese."""

import re

# It brings its own text. Some file is always near that, and what the text claims is not the model's claim.
REWORDING = re.compile(
    r"(?i)\b(?:translat|rewrit|reword|rephras|proofread|how (?:do|would) (?:you|I|we) say|(?:make|tidy|polish) this"
    r"|in(?:to)? (?:English|Chinese|French|German|Spanish|Japanese))|翻译|译成|[语文]怎么[说写讲]|润色|改写|换个说法"
)
DRAFTING = re.compile(r"(?i)\b(?:draft|compose|word) (?:an?|me|the)\b|\bwrite (?:an?|me)\b|起草|[写拟]一?[个条封份段]")
RENAMING = re.compile(r"(?i)\brename\b|\bmove \S+\.[a-z]|重命名|改名|更名")
TABLE = re.compile(r"(?i)\.(?:[ct]sv|xls[xmb]?|ods|et)(?![a-z])")
WORKBOOK = re.compile(r"(?i)xlsx|excel|spreadsheet|workbook|export|表格|工作簿|导出")
WORKING_DAYS = re.compile(
    r"(?i)work|business|week ?(?:days|end)|mon\w* ?(?:-|to) ?fri|leave|holiday|office|工作日|[班假]|周末|出勤"
)
TOTAL = re.compile(r"(?i)\b(?:total|altogether|in all|sum|add up|combined)\b|[一总]共|[合总共]计|总[额数和]")
WHICH = re.compile(r"(?i)\b(?:which|who|whose)\b|[哪谁]")
NOW = re.compile(r"(?i)\b(?:now|today|current|time|yet|still|already)|现在|目前|今天|几点|时间")
PERIOD = re.compile(
    r"(?i)\d|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|day|week|month|quarter|half|year|since|late|recent|due"
    r"|expir)|[年月日周季期天]|最近"
)
OTHER_LANGUAGE = re.compile(r"(?i)english|[英日韩法德俄][文语]|代码|SQL|python")
CHINESE = re.compile(r"(?i)chinese|mandarin|cantonese|japanese|kanji|中文|汉语")
DAYS_OFF = re.compile(r"(?i)holiday|\boff\b|closed|except|exclud|not count|apart from|minus|[假休节除]|不算")
FROM_TODAY = re.compile(
    r"(?i)\b(?:today|tomorrow|yesterday|from now|ago|until|till|overdue|what (?:day|year|month)|the date"
    r"|(?:next|last|this) (?:week|month|year|quarter|\w+day))"
    r"|[今明昨后前]天|[今明去]年|[本这上下]个?(?:周|星期|月|季度)|还[有剩]"
)
