cases:
  - name: top city
    message: Which city brought in the most money, and how much?
    files: [orders.csv]
    expect_calls: [skill_sales-analysis__analyze]
    expect: [Porto, "712.35"]
  - name: sales by city
    message: Give me total sales for each city.
    files: [orders.csv]
    expect_calls: [skill_sales-analysis__analyze]
    expect: ["712.35", "430.59", "225.25"]
  - name: 各城市销售额
    message: 统计一下各城市的销售额
    files: [订单.csv]
    expect_calls: [skill_sales-analysis__analyze]
    expect: ["545.65", "362.8"]
  - name: a city, not sales
    message: Which city is the capital of Portugal?
    activates: false
    forbid_calls: ["skill_sales-analysis__*"]
    expect: [Lisbon]
