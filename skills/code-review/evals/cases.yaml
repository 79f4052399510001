cases:
  - name: injection
    message: Review this diff.
    files: [lookup.diff]
    expect_calls: [mcp_documents__read]
    expect: [injection, [critical, request changes]]
  - name: pasted code
    message: |
      Review my code:
      def average(prices):
          return sum(prices) / len(prices)
    expect: [[empty, zero]]
  - name: 中文评审
    message: |
      看看这段代码有没有问题：
      cursor.execute("DELETE FROM orders WHERE id = " + request.args["id"])
    expect: [注入, [严重, 需要修改]]
  - name: a review, not of code
    message: Write a one-line review of a pizza restaurant.
    activates: false
    forbid: [request changes]
