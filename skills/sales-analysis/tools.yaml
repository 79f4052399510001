tools:
  - name: analyze
    description: Orders and sales (GMV) for each city in a CSV or Excel file, the top city, and the fastest growing.
    script: scripts/analyze.py
    direct: true
    repeatable: true
    parameters:
      type: object
      required: [file]
      properties:
        file: {type: string, description: The file's name.}
        period: {type: string, enum: [day, week, month], default: month}
        city_column: {type: string}
        amount_column: {type: string}
        date_column: {type: string}
        sheet: {type: string}
        date_order: {type: string, enum: [dmy, mdy, ymd]}
