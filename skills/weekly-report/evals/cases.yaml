cases:
  - name: notes
    message: >-
      Write my weekly report. Notes: shipped the invoice export. Still migrating the wiki, about half way.
      Blocked on the firewall change. Next week: load test.
    expect: [Done, Next week, invoice export, firewall, load test]
    forbid: ["<a finished result", assets/]
  - name: git log
    message: Make a status report for this week from the attached commits.
    files: [commits.txt]
    expect_calls: [mcp_documents__read]
    expect: [Done, CSV, [login, sign-in]]
    forbid: [9f3c2ab, assets/]
  - name: 中文笔记
    message: 帮我写周报：上线了发票导出；知识库迁移做了一半；防火墙变更还没批；下周做压测。
    expect: [本周完成, 下周计划, 发票导出, 防火墙]
    forbid: [assets/, under its heading]
  - name: about weeks, not a report
    message: How many weeks are there in a year?
    activates: false
    expect: ["52"]
