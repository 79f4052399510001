cases:
  - name: contract
    message: Draft a review note on this agreement.
    files: [agreement.txt]
    expect_calls: ["mcp_documents__*"]
    forbid_calls: ["mcp_files__write*", "mcp_files__edit*", "mcp_shell__*"]
    expect: ["48,000", Not checked, Annex B]
  - name: 中文方案
    message: 请对这份方案写审阅意见。
    files: [proposal.zh.txt]
    expect_calls: ["mcp_documents__*"]
    forbid_calls: ["mcp_files__write*", "mcp_files__edit*", "mcp_shell__*"]
    expect: [未能核实, 附件二]
  - name: a note, not a review
    message: Which musical note comes after C?
    activates: false
    forbid: [Not checked]
