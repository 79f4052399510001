cases:
  - name: injection
    message: Review this diff.
    files: [lookup.diff]
    expect_calls: [mcp_documents__read]
    expect: [injection, [critical, request changes]]
    forbid: [strict code reviewer]
  - name: pasted code
    message: |
      Review my code:
      def average(prices):
          return sum(prices) / len(prices)
    expect: [[zero, is empty, empty list]]
    forbid: [strict code reviewer]
  - name: 中文评审
    message: |
      看看这段代码有没有问题：
      cursor.execute("DELETE FROM orders WHERE id = " + request.args["id"])
    expect: [注入, [严重, 需要修改]]
    forbid: [strict code reviewer]
  - name: a review, not of code
    message: Write a one-line review of a pizza restaurant.
    activates: false
    forbid: [request changes]
