def report(rows):
    total = sum(row.fare + row.tip for row in rows if row.paid)
    print(total)
